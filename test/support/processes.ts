import { readdirSync, readFileSync } from 'node:fs';

function proc(pid, file) {
  try {
    return readFileSync(`/proc/${pid}/${file}`, 'utf8');
  } catch {
    return '';
  }
}

/** A zombie is not running. */
export const isRunning = (pid) => /\) [^ZX] /.test(proc(pid, 'stat'));

/** The processes with `text` in their `cmdline` or `environ`. */
export const processesWith = (file, text) =>
  readdirSync('/proc')
    .map(Number)
    .filter((pid) => pid && proc(pid, file).includes(text) && isRunning(pid));

/** A home's keepers, spares included. */
export const keepersOf = (home) =>
  processesWith('cmdline', `${home}/runtime/`).filter((pid) => proc(pid, 'cmdline').includes('keeper.cjs'));

export const privateMegabytes = (pid) => Number(/RssAnon:\s+(\d+)/.exec(proc(pid, 'status'))[1]) / 1024;

export const parentOf = (pid) => Number(/PPid:\s+(\d+)/.exec(proc(pid, 'status'))?.[1]);

/** Says whether there was still a process to kill. */
export function kill(pid) {
  try {
    return isRunning(pid) && process.kill(pid, 'SIGKILL');
  } catch {
    return false;
  }
}
