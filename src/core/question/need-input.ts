import * as z from 'zod';
import { lastLine, parseJson } from '../../base/text';

/** A request is a short JSON object. Looking no further back bounds the search in a huge output. */
const MAX_REQUEST_CHARS = 20_000;
const MAX_BRACES_TRIED = 50;

const option = z.union([
  z.union([z.string().min(1), z.number()]).transform((label) => ({ label: String(label) })),
  z.object({ label: z.string().min(1), description: z.string().optional() }),
]);

/** Only `status` has to be right. A request with a muddled field is still a request. */
const requestSchema = z.object({
  status: z.literal('need_input'),
  question: z.string().catch(''),
  options: z.array(option).catch([]),
  file: z.string().min(1).optional().catch(undefined),
  line: z.coerce.number().int().positive().optional().catch(undefined),
});

export type InputRequest = Omit<z.output<typeof requestSchema>, 'status'>;

/** The `need_input` JSON that a message or an output ends with, in a code fence or not. */
export function inputRequest(output: string): InputRequest | undefined {
  const end = output.trimEnd().slice(-MAX_REQUEST_CHARS).replace(/`+$/, '').trimEnd();
  if (!end.endsWith('}') || !end.includes('need_input')) return undefined;
  const starts = [...end.matchAll(/\{\s*"/g)].map(({ index }) => index).slice(-MAX_BRACES_TRIED);
  for (const start of starts.reverse()) {
    const parsed = requestSchema.safeParse(parseJson(end.slice(start)));
    if (parsed.success) {
      const { status, ...request } = parsed.data;
      return request;
    }
  }
  return undefined;
}

/** The last line ends in a question mark, in any script, perhaps inside Markdown emphasis. */
export const endsWithQuestion = (message: string): boolean => /[?？؟][*_]*$/.test(lastLine(message));
