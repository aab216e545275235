// Brings a task's work home in two halves: fetching, which needs the far side, and taking in, which does not. The record
// between them decides: a place that goes before it leaves no trace here, and one that goes after it loses nothing.
import { mkdir, readdir, rename } from 'node:fs/promises';
import { join } from 'node:path';
import { hasCode, messageOf, unlessMissing } from '../../base/errors';
import { coalesce } from '../../base/lanes';
import type { MirrorScan } from '../../engine/ports/mirroring';
import type { Sessions } from '../../engine/ports/sessions';
import { copyFiles, disk, isPlainFile } from './disk';
import type { FarSide } from './far-side';
import type { Mirror } from './mirror';
import type { PlaceRecord, RecordFile } from './record';

/** What a CLI needs of its own folder to resume a conversation. Logins and caches stay behind. */
const TRANSCRIPTS = String.raw`(\.jsonl|/projects\.json|/\.project_root)$`;
/** What a keeper's folder holds that is of use without its keeper. */
const LOGS = String.raw`^((journal|output)\.\d+\.\w+|screen\.json)$`;

interface Parts {
  readonly task: string;
  readonly far: FarSide;
  readonly record: RecordFile;
  /** This machine's. */
  readonly keepers: Pick<Sessions, 'folder' | 'adopt'>;
  readonly mirrors: () => [worktree: string, Mirror][];
  readonly layout: () => { agents: string; sessions: string };
  readonly warn: (id: string, text: string) => Promise<void>;
}

export class Puller {
  constructor(private readonly parts: Parts) {}

  /** A session that has `ended` comes with the files, or a command could be run again on top of its own changes. */
  async pull(ended?: string): Promise<void> {
    const { far } = this.parts;
    await this.takeIn();
    const { place } = far;
    const isUnsettled = Object.values(place?.mirrors ?? {}).some(({ offered }) => offered);
    // With nothing started there since the last time, there is nothing to ask for.
    if (!place || !(place.sessions.length > 0 || place.touched || isUnsettled)) return;
    try {
      await this.#fetch(
        place,
        place.sessions.find((id) => id === ended),
      );
    } catch (error) {
      if (!hasCode(error, 'place_gone')) throw error;
      await far.lose(place, messageOf(error));
    }
    await this.takeIn();
  }

  /** Finishes a pull whose fetching is done, even one of an engine that was killed. */
  readonly takeIn = coalesce(async () => {
    const { record, mirrors, keepers } = this.parts;
    const fetched = record.place?.fetched;
    if (!fetched) return;
    const { scans, ended } = fetched;
    for (const [worktree, mirror] of mirrors()) if (scans[worktree]) await mirror.takeIn(scans[worktree]);
    if (ended !== undefined) {
      const [from, to] = [this.#logsOf(ended), keepers.folder(ended)];
      await mkdir(to, { recursive: true, mode: 0o700 });
      for (const name of (await unlessMissing(readdir(from))) ?? []) await rename(join(from, name), join(to, name));
      await disk.discard({ path: from });
      // That is its exit only if its journal has none.
      keepers.adopt(ended, { cause: 'lost' });
    }
    await record.amend(({ sessions }) => ({ fetched: undefined, sessions: sessions.filter((id) => id !== ended) }));
  });

  async #fetch({ address, instance, touched }: PlaceRecord, ended: string | undefined): Promise<void> {
    const { record, mirrors, layout } = this.parts;
    const scans: Record<string, MirrorScan> = {};
    for (const [worktree, mirror] of mirrors()) {
      const scan = await mirror.fetch();
      if (scan) scans[worktree] = scan;
    }
    if (address.pod) await this.#copy(TRANSCRIPTS, layout().agents, join(record.folder, 'agents'));
    if (ended !== undefined) {
      await this.#copy(LOGS, join(layout().sessions, ended), this.#logsOf(ended));
      if (address.pod) await this.#warnOfMemoryKills(instance);
    }
    if (ended !== undefined || touched || Object.keys(scans).length > 0)
      await record.amend(() => ({ fetched: { scans, ended }, ...(touched && { touched: undefined }) }));
  }

  async #copy(pattern: string, from: string, to: string): Promise<void> {
    const { far } = this.parts;
    const listed = await far.disk.list({ folder: from, pattern });
    const files = listed.filter((file) => isPlainFile(file) && new RegExp(pattern).test(file.name));
    await copyFiles({ disk: far.disk, folder: from }, { disk, folder: to }, files);
  }

  async #warnOfMemoryKills(instance: string): Promise<void> {
    const { task, far, warn } = this.parts;
    const kills = await far.call('memoryKills', { task });
    const text = 'A process was killed for using more than its pod\'s memory (OOMKilled). Raise the limit under "pod".';
    if (kills > 0) await warn(`memory-${instance}-${kills}`, text);
  }

  /** Where a session's log waits to be taken in. */
  #logsOf(id: string): string {
    return join(this.parts.record.folder, 'logs', id);
  }
}
