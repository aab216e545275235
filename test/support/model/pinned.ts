import { claude } from './claude';
import { codex } from './codex';
import { gemini } from './gemini';
import type { PinnedCli } from './wire';

export const pinned: Record<string, PinnedCli> = {
  claude,
  codex,
  gemini,
};
