import { claude } from './claude';
import type { PinnedCli } from './wire';

export const pinned: Record<string, PinnedCli> = {
  claude,
};
