defaults:
  - /generator/deepseek@_here_
