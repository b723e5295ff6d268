defaults:
  - /generator/groq@_here_
