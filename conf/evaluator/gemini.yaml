defaults:
  - /generator/gemini@_here_
