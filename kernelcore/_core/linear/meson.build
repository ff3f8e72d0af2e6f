foreach name : ['rows', 'loss', 'descent']
  py.extension_module(name, name + '.pyx', subdir: 'kernelcore/_core/linear', kwargs: extension)
endforeach
