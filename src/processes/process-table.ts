import { execFile } from 'node:child_process';
import { readdirSync, readFileSync } from 'node:fs';
import { setImmediate } from 'node:timers/promises';
import { promisify } from 'node:util';
import { hasCode } from '../base/errors';
import { POWERSHELL, withOwnModules } from './find-program';

/** An id is soon reused, so a process is known by its id and when it started. */
export interface ProcessRef {
  readonly pid: number;
  readonly start: string;
}

export interface ProcessRow extends ProcessRef {
  readonly parent: number;
  /** The leader of its terminal session, or of its process group where the system tells only that. */
  readonly leader?: number;
  /** Comparable with other rows' of the same table. */
  readonly startOrder: number;
  hasVariable(assignment: string): boolean;
}

/** The living processes. A zombie is not one of them. */
interface ProcessTable {
  one(pid: number): Promise<ProcessRow | undefined>;
  all(): Promise<ProcessRow[]>;
}

/** Reading /proc is several times quicker without the thread pool, and this many take about a millisecond. */
const ROWS_BETWEEN_YIELDS = 40;
const LISTING_TIMEOUT_MS = 15_000;

function readProc(path: string): string {
  try {
    return readFileSync(`/proc/${path}`, 'utf8');
  } catch {
    // It has just gone, or belongs to someone else.
    return '';
  }
}

function procTable(): ProcessTable {
  // Start times count from boot, so they would repeat after a reboot.
  const boot = readProc('sys/kernel/random/boot_id').trim();
  const row = (pid: number): ProcessRow | undefined => {
    const stat = readProc(`${pid}/stat`);
    const fields = stat.slice(stat.lastIndexOf(')') + 2).split(' ');
    const [state, parent, , leader] = fields;
    const ticks = fields[19];
    if (ticks === undefined || state === 'Z' || state === 'X') return undefined;
    return {
      pid,
      start: `${boot}:${ticks}`,
      parent: Number(parent),
      leader: Number(leader),
      startOrder: Number(ticks),
      hasVariable: (assignment) => readProc(`${pid}/environ`).includes(assignment),
    };
  };
  return {
    one: (pid) => Promise.resolve(row(pid)),
    async all() {
      const rows: ProcessRow[] = [];
      for (const name of readdirSync('/proc')) {
        const found = /^\d+$/.test(name) && row(Number(name));
        if (found && rows.push(found) % ROWS_BETWEEN_YIELDS === 0) await setImmediate();
      }
      return rows;
    },
  };
}

async function listing(command: string, args: readonly string[]): Promise<string[]> {
  const env = { ...process.env, LC_ALL: 'C', TZ: 'UTC' };
  const options = { env, maxBuffer: 256 * 1024 * 1024, timeout: LISTING_TIMEOUT_MS, windowsHide: true };
  return (await promisify(execFile)(command, args, options)).stdout.split('\n');
}

/** Asked for one process that is not there, ps exits with 1. */
function noneListed(error: unknown): string[] {
  if (error instanceof Error && 'code' in error && error.code === 1) return [];
  throw error;
}

/** For systems with no /proc. `showEnvironment` is the flag that makes this ps append a process's variables. */
export function psTable(showEnvironment: string): ProcessTable {
  const rows = async (selection: readonly string[]) => {
    const args = [...selection, '-ww', '-o', 'pid=,ppid=,pgid=,stat=,lstart=,command='];
    const lines = await listing('/bin/ps', args).catch(noneListed);
    return lines.flatMap((line): ProcessRow[] => {
      const [, pid, parent, leader, state, start, rest] =
        /^\s*(\d+)\s+(\d+)\s+(\d+)\s+(\S+)\s+(\w+ \w+ +\d+ [\d:]+ \d+)(.*)/.exec(line) ?? [];
      if (!start || state?.startsWith('Z')) return [];
      const hasVariable = (assignment: string) => rest?.includes(` ${assignment}`) ?? false;
      const ids = { pid: Number(pid), parent: Number(parent), leader: Number(leader) };
      return [{ ...ids, start, startOrder: Date.parse(`${start} UTC`), hasVariable }];
    });
  };
  return { one: async (pid) => (await rows(['-p', String(pid)]))[0], all: () => rows([showEnvironment, '-A']) };
}

/** A PowerShell script that prints each process's id, parent and start. */
export function processQuery(filter: string): string {
  const print = "'{0} {1} {2}' -f $_.ProcessId, $_.ParentProcessId, $_.CreationDate.ToFileTimeUtc()";
  // A query that fails must not read as an empty list, which would say that every keeper has died.
  const query = `Get-CimInstance Win32_Process -Filter '${filter}' -ErrorAction Stop`;
  return withOwnModules(`${query} | Where-Object CreationDate | ForEach-Object { ${print} }`);
}

/** Windows does not show another process's variables, so there a tree is known by descent alone. */
function windowsTable(): ProcessTable {
  const rows = async (filter: string) => {
    const lines = await listing(POWERSHELL, ['-NoProfile', '-NonInteractive', '-Command', processQuery(filter)]);
    return lines.flatMap((line): ProcessRow[] => {
      const [, pid, parent, start] = /^(\d+) (\d+) (\d+)\s*$/.exec(line) ?? [];
      if (!start) return [];
      return [{ pid: Number(pid), parent: Number(parent), start, startOrder: Number(start), hasVariable: () => false }];
    });
  };
  return {
    // PowerShell is slow to start, and most of the processes that are asked about have ended.
    one: async (pid) => (hasEnded(pid) ? undefined : (await rows(`ProcessId = ${pid}`))[0]),
    all: () => rows('ProcessId > 0'),
  };
}

function hasEnded(pid: number): boolean {
  try {
    return !(pid > 0 && process.kill(pid, 0));
  } catch (error) {
    return hasCode(error, 'ESRCH');
  }
}

export const processTable: ProcessTable =
  process.platform === 'linux'
    ? procTable()
    : process.platform === 'win32'
      ? windowsTable()
      : psTable(process.platform === 'darwin' ? '-E' : '-e');

export async function identify(pid: number): Promise<ProcessRef | undefined> {
  const row = await processTable.one(pid);
  return row && { pid, start: row.start };
}

export const isAlive = async ({ pid, start }: ProcessRef): Promise<boolean> => (await identify(pid))?.start === start;

/**
 * What to give `kill` for a process or, if `pid` is negative, for its group. Windows has no groups, so there it is the
 * leader alone. Every system takes 0 for the caller, and Unix takes -1 for all of the user's processes.
 */
export function signalTarget(platform: NodeJS.Platform, pid: number): number | undefined {
  if (!Number.isInteger(pid) || Math.abs(pid) <= 1) return undefined;
  return platform === 'win32' ? Math.abs(pid) : pid;
}

/** A negative `pid` names a process group. */
export function sendSignal(pid: number, signal: NodeJS.Signals): void {
  const target = signalTarget(process.platform, pid);
  try {
    if (target !== undefined) process.kill(target, signal);
  } catch {
    // It has gone, or is not ours to end.
  }
}
