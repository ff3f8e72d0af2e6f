foreach name : ['rows', 'loss', 'descent', 'lasso', 'narrow', 'scores', 'pocket']
  py.extension_module(name, name + '.pyx', subdir: 'kernelcore/_core/linear', kwargs: extension)
endforeach
