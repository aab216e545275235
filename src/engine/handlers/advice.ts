import { Document } from 'yaml';
import * as z from 'zod';
import type { Service } from '../../api/api';
import { head, oneLine, plainText } from '../../base/text';
import { askAdviser, type AdviserParts } from '../advice/adviser';
import { sketchRepository } from '../advice/repository-sketch';
import type { Files } from '../ports/executor';

const ANSWER_WAIT_MS = 180_000;
const MAX_TASK_TEXT = 50_000;
const SETTING = 'A coding agent will do this task alone, with nobody to ask.';

const draftSchema = z.object({
  title: z.string().regex(/\S/).describe('Under 60 characters, in the imperative.'),
  prompt: z.string().regex(/\S/).describe('The goal, the files concerned, what to leave alone, and when it is done.'),
  check: z.string().describe('The command with which this repository runs its tests, or empty if none is shown.'),
});

const unclearSchema = z.object({ unclear: z.array(z.string()).describe('One sentence each, the gravest first.') });

export const adviceHandlers = (
  parts: AdviserParts & { readonly localFiles: Files },
): Pick<Service['handlers'], 'elaborate' | 'validate'> => ({
  async elaborate({ folder, line, environment: env }, signal) {
    const prompt = `Turn the request below into a full task. ${SETTING} Name only files and commands that the repository shows, and add no work that was not asked for.

Request: ${JSON.stringify(head(line, MAX_TASK_TEXT))}

Repository: ${await sketchRepository(parts.localFiles, folder)}`;
    const draft = await askAdviser(parts, { prompt, schema: draftSchema, env, timeoutMs: ANSWER_WAIT_MS }, signal);
    // The model gives three texts and Drover writes the file, so a draft can set nothing else, such as permissions.
    const file = new Document({
      title: oneLine(draft.title),
      prompt: `${plainText(draft.prompt).trim()}\n`,
      check: plainText(draft.check).trim() || undefined,
    });
    file.commentBefore = ' Drafted by a model. Read it, above all its check, before you queue it.';
    return file.toString({ lineWidth: 0 });
  },

  async validate({ folder, text, environment: env }, signal) {
    const prompt = `List what is unclear in the task file below. ${SETTING} Name each thing that it would have to guess: a goal with two readings, a file that does not exist, no way to tell when it is done. Give an empty list if there is none. Do not do the task.

Task file: ${JSON.stringify(head(text, MAX_TASK_TEXT))}

Repository: ${await sketchRepository(parts.localFiles, folder)}`;
    const { unclear } = await askAdviser(
      parts,
      { prompt, schema: unclearSchema, env, timeoutMs: ANSWER_WAIT_MS },
      signal,
    );
    return unclear.map((point) => oneLine(point, 500)).filter(Boolean);
  },
});
