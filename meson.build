project(
  'kernelcore', 'c', 'cython',
  meson_version: '>=1.2',
  default_options: ['c_std=gnu11', 'buildtype=release'],
)

py = import('python').find_installation(pure: false)
cc = meson.get_compiler('c')
libm = cc.find_library('m', required: false)
openmp = dependency('openmp', language: 'c', required: get_option('openmp'))
if not openmp.found()
  warning('Building without OpenMP: kernelcore will run on one thread.')
endif

subdir('src')
subdir('kernelcore/_core')

# Sorted output, one path a line: every Python file and stub ships.
python_files = run_command(
  py, '-c',
  'import pathlib; print(*sorted(p.as_posix() for e in ("*.py", "*.pyi", "py.typed") for p in pathlib.Path("kernelcore").rglob(e)), sep="\\n")',
  check: true,
).stdout().splitlines()
py.install_sources(python_files, preserve_path: true)
