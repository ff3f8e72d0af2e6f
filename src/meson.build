core_include = include_directories('.')
