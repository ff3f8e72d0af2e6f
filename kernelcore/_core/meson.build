# Python validates and compiled code trusts, so Cython's own checks are off.
cython_args = [
  '-3', '-I', meson.project_source_root(),
  '-X', 'boundscheck=False,wraparound=False,cdivision=True,initializedcheck=False',
  '-X', 'auto_pickle=False,binding=False,cpow=True',
]
extension = {
  'cython_args': cython_args,
  'c_args': cc.get_supported_arguments('-Wno-maybe-uninitialized'),  # Cython's own prange code
  'dependencies': [openmp, libm],
  'include_directories': core_include,
  'install': true,
}

py.extension_module(
  'simd', 'simd.pyx', link_whole: routines, subdir: 'kernelcore/_core', kwargs: extension,
)
foreach name : [
  'threads', 'memory', 'samples', 'survey', 'tiles', 'gram', 'expansion', 'cache', 'variables', 'update',
  'levels', 'working_set', 'block', 'smo', 'batch',
]
  py.extension_module(name, name + '.pyx', subdir: 'kernelcore/_core', kwargs: extension)
endforeach

subdir('linear')
subdir('text')
