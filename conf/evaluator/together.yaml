defaults:
  - /generator/together@_here_
