# A worker image to start from. Add what your project's setup and check need.
# It must have glibc, so not Alpine. Drover sends the rest itself.
FROM node:22-bookworm

RUN npm install --global @anthropic-ai/claude-code @openai/codex @google/gemini-cli

# Pods run as user 1000, which is "node" in this image.
USER 1000
