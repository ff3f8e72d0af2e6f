core_include = include_directories('.')

instruction_sets = {'baseline': ['-DKC_VECTOR_BYTES=16']}
if host_machine.cpu_family() == 'x86_64'
  avx2 = ['-mavx2', '-mfma']
  instruction_sets += {
    'avx2': avx2 + ['-DKC_VECTOR_BYTES=32'],
    'avx512': avx2 + ['-mavx512f', '-mavx512dq', '-mavx512vl', '-DKC_VECTOR_BYTES=64'],
  }
endif

routines = [static_library('dispatch', 'dispatch.c', pic: true)]
foreach name, flags : instruction_sets
  foreach single : ['0', '1']
    routines += static_library(
      f'routines_@name@_@single@', 'routines.c',
      c_args: flags + [
        f'-DKC_SIMD=@name@', f'-DKC_SINGLE=@single@', '-ffp-contract=fast', '-fno-math-errno',
      ],
      gnu_symbol_visibility: 'hidden',
      pic: true,
    )
  endforeach
endforeach
