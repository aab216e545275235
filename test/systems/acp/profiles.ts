import { readFileSync } from 'node:fs';
import { join } from 'node:path';

const manual = readFileSync(join(import.meta.dirname, '../../../docs/agents.md'), 'utf8');

/** The manual's profiles for ACP agents, so that what it says to write is what is tried. */
export const documentedProfiles = JSON.parse(/### Tried profiles.*?```json(.*?)```/s.exec(manual)[1])[
  'drover.profiles'
];
