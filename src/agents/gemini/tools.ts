import { basename, join, resolve } from 'node:path';
import * as z from 'zod';
import { gist, oneLine } from '../../base/text';
import type { Part } from '../../core/question/question';
import type { Files } from '../../engine/ports/executor';
import {
  commandAsk,
  fromShown,
  permissionAsk,
  questionAsk,
  replacementDiff,
  toolQuestionSchema,
  type Asking,
} from '../asks';
import type { Signal } from '../cli';
import { textIn } from '../program';
import { unspaced } from '../screen/screen-text';

const questionSchema = toolQuestionSchema.extend({ type: z.string().default('choice') });

const argsSchema = z
  .object({
    command: z.string(),
    file_path: z.string(),
    content: z.string(),
    old_string: z.string(),
    new_string: z.string(),
    plan_filename: z.string(),
    questions: z.array(questionSchema),
  })
  .partial();

/** A tool call in a transcript. It is written before the user is asked, and again once it has run. */
export const callSchema = z.object({
  id: z.string(),
  name: z.string(),
  status: z.string(),
  args: argsSchema.catch({}),
});
export type ToolCall = z.output<typeof callSchema>;

const editedFile = ({ name, args }: ToolCall, cwd: string): string | undefined =>
  ['write_file', 'replace'].includes(name) && args.file_path ? resolve(cwd, args.file_path) : undefined;

export function toolSignal(call: ToolCall, cwd: string): Signal {
  const { id, name, args } = call;
  const edits = editedFile(call, cwd);
  const text = edits ? `Edit ${edits}` : args.command ? `Run ${args.command}` : `${name} ${args.file_path ?? ''}`;
  return { type: 'tool', id, text: oneLine(text), edits };
}

function partOf({ question, type, multiSelect, options }: z.output<typeof questionSchema>): Part {
  const offered = type === 'yesno' ? [{ label: 'Yes' }, { label: 'No' }] : type === 'text' ? [] : options;
  return { text: question, options: offered, multiple: multiSelect && type === 'choice', freeText: true };
}

/** The one call that fits. If several do, which of them is on the screen is not known. */
const only = (calls: readonly ToolCall[]) => (calls.length === 1 ? calls[0] : undefined);

function permission(shown: Asking, calls: readonly ToolCall[], cwd: string): Asking | undefined {
  if (shown.tool?.name === 'shell') {
    // A long command loses its start or its end to a line such as "... 27 hidden (Ctrl+O) ...".
    const text = shown.detail?.text ?? '';
    const pieces = text.split(/^\.\.\. .*hidden.*$/m).map(unspaced);
    // In the dialog's first frame a tall command can lack its last lines, with no such mark.
    const fitsUnmarked = (whole: string) =>
      text.includes('\n') ? whole.startsWith(unspaced(text)) : whole === unspaced(text);
    const fits = (whole: string) =>
      pieces.length > 1 ? pieces.every((piece) => whole.includes(piece)) : fitsUnmarked(whole);
    const commands = calls.filter(({ name }) => name === 'run_shell_command');
    const command = only(commands.filter(({ args }) => fits(unspaced(args.command ?? ''))))?.args.command;
    return command === undefined ? undefined : commandAsk(shown.text, command);
  }
  if (shown.tool?.name !== 'edit') return undefined;
  const edits = calls.filter((call) => editedFile(call, cwd));
  const named = edits.filter(({ args }) => gist(shown.text).includes(gist(basename(args.file_path ?? ''))));
  const call = only(calls) ?? only(named);
  const file = call && editedFile(call, cwd);
  if (!file) return undefined;
  const diff = replacementDiff(call.args.old_string, call.args.new_string ?? call.args.content);
  const detail = { format: 'diff', text: diff } as const;
  return permissionAsk(`Change ${file}?`, { detail, tool: { name: 'edit', subject: file }, location: { file } });
}

/** What the screen is asking, made whole from the calls that have yet to run. */
export async function inFull(
  shown: Asking,
  calls: readonly ToolCall[],
  folders: { readonly cwd: string; readonly plans: string },
  files: Files,
): Promise<Asking | undefined> {
  if (shown.kind === 'permission') return permission(shown, calls, folders.cwd);
  if (shown.kind === 'question') {
    const asked = calls.map(({ args }) => fromShown(args.questions?.map(partOf) ?? [], shown));
    const parts = asked.find(({ length }) => length > 0);
    return parts && questionAsk(parts);
  }
  const name = calls.find((call) => call.name === 'exit_plan_mode')?.args.plan_filename;
  if (shown.kind !== 'plan' || !name) return undefined;
  const text = await textIn(files, join(folders.plans, basename(name)));
  return text ? { ...shown, detail: { format: 'markdown', text } } : undefined;
}
