import { oneLine } from '../base/text';
import type { DroverEvent } from '../core/task/events';
import type { TaskView } from '../core/task/view';
import { aligned, isTerminal, type Line, printJsonLine, render } from './output';
import { eventText, taskRow } from './wording';

/** The times shown are in seconds. */
const TICK_MS = 1000;
const MAX_LIVE_ROWS = 12;

/** With wrapping off, each row takes one line however wide its characters are, so the rows can be counted and erased. */
const unwrapped = (text: string) => `\x1b[?7l${text}\x1b[?7h`;
const erase = (rows: number) => (rows > 0 ? `\r\x1b[${rows}A\x1b[J` : '');

/** Events as lines, of JSON or of words. On a terminal the tasks at hand stay below them, up to date. */
export class Progress {
  readonly #tick: NodeJS.Timeout | undefined;
  #tasks: readonly TaskView[] = [];
  #drawnRows = 0;

  constructor(private readonly json: boolean) {
    if (isTerminal && !json) this.#tick = setInterval(() => this.#tasks.length > 0 && this.#draw(), TICK_MS);
  }

  event(event: DroverEvent, task: TaskView | undefined): void {
    if (this.json) return printJsonLine(event);
    const text = eventText(event, task?.steps ?? 1);
    if (text === undefined) return;
    const time = new Date(event.at).toTimeString().slice(0, 8);
    const title = task ? `${oneLine(task.title, 50)}: ` : '';
    this.#draw(`${render([[`${time} ${event.task} `, 'dim'], title, text])}\n`);
  }

  /** Lets `write` put something above the tasks. */
  above(write: () => void): void {
    process.stdout.write(erase(this.#drawnRows));
    this.#drawnRows = 0;
    write();
    this.#draw();
  }

  show(tasks: readonly TaskView[]): void {
    if (!this.#tick) return;
    const rank = ({ state }: TaskView) => ['running', 'waiting'].indexOf(state);
    this.#tasks = tasks.toSorted((a, b) => rank(b) - rank(a));
    this.#draw();
  }

  close(): void {
    this.show([]);
    clearInterval(this.#tick);
  }

  #draw(above = ''): void {
    const room = Math.max(1, Math.min(MAX_LIVE_ROWS, (process.stdout.rows || Infinity) - 3));
    const rows: Line[] = aligned(this.#tasks.slice(0, room).map(taskRow));
    if (this.#tasks.length > room) rows.push([[`and ${this.#tasks.length - room} more`, 'dim']]);
    const live = rows.map((row) => `${unwrapped(render(row))}\n`).join('');
    process.stdout.write(erase(this.#drawnRows) + above + live);
    this.#drawnRows = rows.length;
  }
}
