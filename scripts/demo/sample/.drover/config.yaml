defaults:
  agent: claude
  check: node --test
