import { secretParts } from '../../base/secrets';
import type { AcpEvent } from '../../core/session/acp';
import type { Exit } from '../../core/session/exit';
import type { JournalEvent, Screen, Size } from '../../core/session/terminal';
import { endTree, MARKER_VARIABLE } from '../../processes/end-tree';
import { processTable } from '../../processes/process-table';
import { viewerInput } from '../../terminal/viewer-input';
import { Journal } from '../folder/journal';
import { Log } from '../folder/log';
import { writeChild, writeFinalScreen } from '../folder/record';
import { HOOK_SECRET_VARIABLE, HOOK_URL_VARIABLE } from '../hook/names';
import type { Program, StartProgram } from '../program';
import type { Channel, Launch, Message } from '../wire';
import { Announcements, Display } from './display';
import { ViewerFeed, JournalFeed } from './feeds';
import type { Inbox } from './inbox';
import { Watchdog } from './watchdog';

/** Input is repeated only just after a hand-over, so this many ids reach back far enough. */
const REMEMBERED_INPUTS = 10_000;

/** One process, from its start to the exit in its journal. */
export class Session {
  readonly journal: Journal;
  readonly watchdog = new Watchdog((cause) => this.end(cause));
  /** Resolves when the whole tree is gone and everyone has been told. */
  readonly ended: Promise<Exit>;
  readonly #inbox: Inbox;
  readonly #log: Log;
  readonly #display: Display;
  readonly #program: Program;
  readonly #announcements = new Announcements((event) => this.journal.full || this.#record(event));
  readonly #journalFeeds = new Set<JournalFeed>();
  readonly #viewerFeeds = new Set<ViewerFeed>();
  readonly #inputs = new Set<string>();
  readonly #stop = new AbortController();
  #exit: Exit | undefined;

  constructor(launch: Launch, marker: string, inbox: Inbox, startProgram: StartProgram) {
    const secrets = secretParts([...launch.secrets, inbox.secret]);
    this.#inbox = inbox;
    this.journal = new Journal(launch.folder, secrets);
    this.#log = new Log(launch.folder, launch.size, launch.maxLogBytes, secrets);
    this.#display = new Display(launch.size, {
      title: (title) => this.#announcements.title(title),
      notification: (text) => this.#announcements.notification(text),
      // A program that floods queries and reads no answers would fill the input queue.
      answer: (data) => this.#program.backedUp || this.#program.write(data),
      followed: () => this.#journalFeeds.size > 0,
      screen: (screen) => this.#journalFeeds.forEach((feed) => feed.screen(screen)),
    });
    inbox.deliverTo({
      accepts: () => !this.journal.full,
      record: (event) => {
        this.#display.flush();
        this.watchdog.heard();
        return this.#record(event);
      },
    });
    const own = { [HOOK_URL_VARIABLE]: inbox.url, [HOOK_SECRET_VARIABLE]: inbox.secret, [MARKER_VARIABLE]: marker };
    this.#program = startProgram(
      { ...launch, env: { ...launch.env, ...own } },
      { output: (data) => this.#output(data), record: (event) => this.#recordAcp(event), ending: this.#stop.signal },
    );
    this.ended = this.#run(launch.folder, marker, secrets);
    this.watchdog.limit(launch.limits);
  }

  follow(channel: Channel<Message>, cursor: number): JournalFeed {
    const feed = new JournalFeed(channel, this.journal, cursor, () => this.screen());
    this.#join(this.#journalFeeds, feed, channel);
    return feed;
  }

  view(channel: Channel<Message>): void {
    const feed = new ViewerFeed(channel, () => this.#display.snapshot());
    if (this.#exit) feed.end(this.#exit);
    else this.#join(this.#viewerFeeds, feed, channel);
  }

  screen(): Screen {
    return this.#display.screen();
  }

  async write(id: string, data: string): Promise<boolean> {
    // The exit goes out first, so that the caller can tell this refusal from a repeat.
    if (this.#stop.signal.aborted) return this.ended.then(() => false);
    if (this.#inputs.has(id)) return false;
    this.#needRoomFor(data);
    this.#inputs.add(id);
    if (this.#inputs.size > REMEMBERED_INPUTS) this.#inputs.delete(this.#inputs.values().next().value ?? id);
    this.#display.flush();
    this.#record({ type: 'input', id });
    this.#program.write(data, id);
    return true;
  }

  type(sent: string): void {
    const { data, typed } = viewerInput(sent);
    this.#needRoomFor(data);
    if (typed) {
      this.#display.typed();
      this.watchdog.heard();
    }
    this.#program.write(data);
  }

  reply(hook: number, body: unknown): boolean {
    return this.#inbox.reply(hook, body);
  }

  resize(size: Size): void {
    const { cols, rows } = this.#display.size;
    if (this.#exit || (size.cols === cols && size.rows === rows)) return;
    this.#program.resize(size);
    this.#display.resize(size);
    this.#log.resize(size);
    for (const feed of this.#viewerFeeds) feed.resize(size);
  }

  /** The first cause stands. */
  end(cause: Exit['cause']): void {
    this.#stop.abort(cause);
  }

  async #run(folder: string, marker: string, secrets: readonly string[]): Promise<Exit> {
    const { signal } = this.#stop;
    const stopped = new Promise((resolve) => signal.addEventListener('abort', resolve));
    void this.#program.exited.then(() => this.end('exited'));
    const pid = await this.#program.pid();
    const row = pid === undefined ? undefined : await processTable.one(pid);
    // A quick command may have ended by now, and Windows soon gives its id to another process.
    const root = row?.parent === process.pid ? { pid: row.pid, start: row.start } : undefined;
    if (root) writeChild(folder, root);

    await stopped;
    const survivors = await endTree({ marker, root, leader: pid });
    const status = pid !== undefined && survivors.includes(pid) ? {} : await this.#program.exited;
    if (survivors.length > 0) this.#output(`\r\n[Drover could not end process ${survivors.join(', ')}]\r\n`);

    const exit = { ...status, cause: signal.reason as Exit['cause'] };
    this.#inbox.close();
    this.#announcements.flush();
    this.#log.flush();
    this.#display.flush();
    writeFinalScreen(folder, this.#display.finalScreen(secrets));
    this.#record({ type: 'exit', exit });
    this.#exit = exit;
    for (const feed of this.#viewerFeeds) feed.end(exit);
    return exit;
  }

  #output(data: string): void {
    if (data === '' || this.#exit) return;
    this.watchdog.heard();
    this.#log.output(data);
    this.#display.output(data);
    for (const feed of this.#viewerFeeds) feed.output(data);
  }

  #record(event: JournalEvent): number {
    const entry = this.journal.add(event);
    for (const feed of this.#journalFeeds) feed.entry(entry);
    return entry.seq;
  }

  /** A full journal does without what the agent says, but never without what a turn depends on. */
  #recordAcp(event: AcpEvent): void {
    if (this.journal.full && ['reply', 'thought', 'tool', 'todos', 'notice'].includes(event.kind)) return;
    this.watchdog.heard();
    this.#record({ type: 'acp', event });
  }

  #needRoomFor(data: string): void {
    if (!this.#program.hasRoomFor(data)) throw new Error('its program is not reading what was typed before');
  }

  #join<Member>(members: Set<Member>, member: Member, channel: Channel<Message>): void {
    members.add(member);
    this.watchdog.watchedUntil(channel.closed.then(() => void members.delete(member)));
  }
}
