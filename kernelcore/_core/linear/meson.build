foreach name : ['rows', 'loss', 'descent', 'pocket']
  py.extension_module(name, name + '.pyx', subdir: 'kernelcore/_core/linear', kwargs: extension)
endforeach
