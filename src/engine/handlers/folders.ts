import { existsSync } from 'node:fs';
import { readdir, readFile } from 'node:fs/promises';
import { join } from 'node:path';
import * as z from 'zod';
import { CONFIG_FILE } from '../../core/task-file/repo-config';
import { propose } from '../../core/workspace/proposal';
import type { FolderFacts } from '../../core/workspace/workspace';
import type { Checkout } from '../ports/git';
import type { Ledger } from '../state/ledger';
import { BRANCHES } from '../workspace/refs';

const manifest = z.object({ scripts: z.object({ test: z.string() }) });

export async function inspectFolder(
  ledger: Ledger,
  at: (folder: string) => Checkout,
  folder: string,
): Promise<FolderFacts> {
  const { root, branch } = await at(folder).locate();
  const [branches, names, ignored, testScript] = await Promise.all([
    at(root).refs(BRANCHES),
    readdir(root),
    at(root).ignoredNames(),
    readFile(join(root, 'package.json'), 'utf8')
      .then((text) => manifest.parse(JSON.parse(text)).scripts.test)
      .catch(() => undefined),
  ]);
  return {
    root,
    branches: branches.map(({ name }) => name),
    currentBranch: branch,
    hasSettings: existsSync(join(root, CONFIG_FILE)),
    hasTasks: ledger.store.tasks({ repos: [root], limit: 1 }).length > 0,
    proposal: propose({ names, ignored, testScript }),
  };
}
