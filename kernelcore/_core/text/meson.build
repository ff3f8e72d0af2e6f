foreach name : ['parser', 'printer']
  py.extension_module(name, name + '.pyx', subdir: 'kernelcore/_core/text', kwargs: extension)
endforeach
