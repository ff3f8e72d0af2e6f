# Python validates and compiled code trusts, so Cython's own checks are off.
cython_args = [
  '-3', '-I', meson.project_source_root(),
  '-X', 'boundscheck=False,wraparound=False,cdivision=True,initializedcheck=False',
  '-X', 'auto_pickle=False,binding=False,cpow=True',
]
# The C that Cython writes for prange draws these warnings.
silenced = {
  'gcc': ['-Wno-maybe-uninitialized'],
  'clang': ['-Wno-absolute-value', '-Wno-parentheses-equality'],
}
# Without threads, `omp simd` still vectorises, and prange leaves variables unused.
serial = openmp.found() ? [] : ['-fopenmp-simd', '-Wno-unused-but-set-variable']
extension = {
  'cython_args': cython_args,
  'c_args': silenced.get(cc.get_id(), []) + cc.get_supported_arguments(serial),
  'dependencies': [openmp, libm],
  'include_directories': core_include,
  'install': true,
}

py.extension_module(
  'simd', 'simd.pyx', link_whole: routines, subdir: 'kernelcore/_core', kwargs: extension,
)
foreach name : [
  'threads', 'memory', 'samples', 'survey', 'tiles', 'gram', 'expansion', 'cache', 'variables', 'update',
  'levels', 'working_set', 'block', 'smo', 'batch', 'platt', 'monomials', 'lapack', 'blas_limit',
]
  py.extension_module(name, name + '.pyx', subdir: 'kernelcore/_core', kwargs: extension)
endforeach

subdir('linear')
subdir('text')
