# Python validates and compiled code trusts, so Cython's own checks are off.
cython_args = [
  '-3', '-I', meson.project_source_root(),
  '-X', 'boundscheck=False,wraparound=False,cdivision=True,initializedcheck=False',
  '-X', 'auto_pickle=False,binding=False',
]
extension = {
  'cython_args': cython_args,
  'dependencies': [openmp, libm],
  'include_directories': core_include,
  'override_options': ['optimization=2'],
  'install': true,
}

py.extension_module('threads', 'threads.pyx', subdir: 'kernelcore/_core', kwargs: extension)

subdir('linear')
