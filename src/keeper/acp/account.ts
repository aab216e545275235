import { head, oneLine, plainText } from '../../base/text';
import { callText, faultText, type AcpCall, type AcpCommand, type AcpEvent } from '../../core/session/acp';

/** The whole output is in the conversation. */
const SHOWN_LINES = 12;
const [BOLD, DIM, RED] = [1, 2, 31];
const MARKS = { pending: ' ', in_progress: '>', completed: 'x' };

const marked = (mark: string, text: string): string => text.trimEnd().replace(/^/gm, mark);

/** What an ACP session's terminal shows, and so its log: what was said and done, as lines to read. */
export class Account {
  readonly #shown = new Map<string, AcpCall['status']>();
  #atLineStart = true;
  #speaking: string | undefined;

  constructor(
    private readonly cwd: string,
    private readonly output: (data: string) => void,
  ) {}

  prompt(text: string): void {
    this.#lines(`\n${marked('> ', text)}\n`, BOLD);
  }

  command(command: AcpCommand): void {
    if ('text' in command) this.prompt(command.text);
    if (command.kind !== 'answer') return;
    const { reply } = command;
    if (reply.kind !== 'choices')
      return this.#lines(reply.kind === 'allow' ? '  Allowed' : `  Refused: ${reply.message}`);
    this.#lines(
      marked('  ', reply.choices.map(({ labels, text }) => [...labels, text ?? []].flat().join(', ')).join('\n')),
    );
  }

  aside(source: string, line: string): void {
    this.#lines(`[${source}] ${head(line, 400)}`, DIM);
  }

  event(event: AcpEvent): void {
    switch (event.kind) {
      case 'reply':
      case 'thought':
        if (this.#speaking !== event.kind) this.#lines('');
        this.#speaking = event.kind;
        return this.#write(event.text, event.kind === 'thought' ? DIM : undefined);
      case 'opened':
        return this.#lines(`[${event.resumed ? 'Resumed' : 'New'} conversation ${event.conversation}]`, DIM);
      case 'notice':
      case 'retrying':
        return this.aside(event.kind, event.text);
      case 'tool':
        return this.#tool(event.call);
      case 'todos':
        return this.#lines(event.todos.map(({ text, status }) => `  [${MARKS[status]}] ${oneLine(text)}`).join('\n'));
      case 'permission':
        return this.#lines(`? ${callText(event.call, this.cwd)} (answer in Drover)`, BOLD);
      case 'question':
        return this.#lines(`${event.parts.map(({ text }) => `? ${text}`).join('\n')} (answer in Drover)`, BOLD);
      case 'ended':
      case 'failed':
        this.#shown.clear();
        if (event.fault) return this.#lines(`! ${faultText(event.fault)}`, RED);
        return this.#lines(event.kind === 'ended' && event.interrupted ? '[Interrupted]' : '[End of turn]', DIM);
      default:
    }
  }

  #tool(call: AcpCall): void {
    const { id, status, output = '', edits } = call;
    const before = this.#shown.get(id);
    // Until it runs, a call may have no more than a tool's name.
    if (status === 'pending' || before === 'done' || before === 'failed') return;
    if (!before) this.#lines(`* ${callText(call, this.cwd)}`);
    this.#shown.set(id, status);
    if (status === 'running') return;
    const diffs = status === 'done' && edits.map(({ diff }) => diff).join('\n');
    const lines = (diffs || output)
      .trimEnd()
      .split('\n')
      .map((line) => head(line, 300));
    const more = lines.length > SHOWN_LINES ? [`… and ${lines.length - SHOWN_LINES} more lines`] : [];
    const text = [...lines.slice(0, SHOWN_LINES), ...more, ...(status === 'failed' ? ['(failed)'] : [])].join('\n');
    if (text.trim()) this.#lines(marked('    ', text.replace(/^\n/, '')), DIM);
  }

  #lines(text: string, style?: number): void {
    this.#speaking = undefined;
    this.#write(`${this.#atLineStart ? '' : '\n'}${text}${text ? '\n' : ''}`, style);
  }

  #write(text: string, style?: number): void {
    const plain = plainText(text);
    if (plain === '') return;
    this.#atLineStart = plain.endsWith('\n');
    const data = plain.replaceAll('\n', '\r\n');
    this.output(style ? `\x1b[${style}m${data}\x1b[0m` : data);
  }
}
