defaults:
  - /generator/azure@_here_
