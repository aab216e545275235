import { rm } from 'node:fs/promises';
import { join } from 'node:path';
import * as z from 'zod';
import type { OneShotMode } from '../cli';
import { askForJson, jsonIn } from '../json-answer';
import { geminiHome, projectName } from './home';
import { literal } from './literal';
import { policy, POLICY_FILE } from './policy';

const resultSchema = z.object({ response: z.string().optional(), error: z.object({ message: z.string() }).optional() });

export const oneShot: OneShotMode = {
  invoke: ({ prompt, schema, model, folder }) => ({
    args: [
      // It will not run without a terminal in a folder that is not trusted. This folder is our own, and empty.
      '--skip-trust',
      '--output-format=json',
      // Without a model, a further call is spent on picking one.
      `--model=${model ?? 'flash'}`,
      `--policy=${join(folder, POLICY_FILE)}`,
      '--extensions=none',
      '--allowed-mcp-server-names=none',
    ],
    // It writes a report of each failure, with the prompt, to the temporary folder.
    env: { TMPDIR: folder, TEMP: folder, TMP: folder },
    files: { [POLICY_FILE]: policy({ deny: ['*'] }) ?? '' },
    stdin: literal(askForJson(prompt, schema)),
  }),

  answer({ stdout, stderr }) {
    // A failure comes on stderr, after a stack trace.
    const json = stdout.trim() ? stdout : stderr.slice(stderr.lastIndexOf('\n{\n') + 1);
    const { response, error } = resultSchema.safeParse(jsonIn(json)).data ?? {};
    if (error) throw new Error(error.message);
    return response && jsonIn(response);
  },

  // It saves every call as a conversation of the folder that it ran in.
  async tidy(folder, env) {
    const home = geminiHome(env);
    const name = await projectName(home, folder);
    if (!name) return;
    for (const kept of ['tmp', 'history']) await rm(join(home, kept, name), { recursive: true, force: true });
  },
};
