// Ways to put a program in a folder of the project. None needs root, or changes the machine.
import { once } from 'node:events';
import {
  existsSync,
  mkdirSync,
  readdirSync,
  readFileSync,
  renameSync,
  rmSync,
  symlinkSync,
  writeFileSync,
} from 'node:fs';
import { basename, join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import spawn from 'cross-spawn';
import which from 'which';

const cache = join(import.meta.dirname, '..', '..', '.cache');

export const onPath = (...names) => names.map((name) => which.sync(name, { nothrow: true })).find(Boolean);

/** Tests build their PATH from nothing, so a program is linked into .cache/bin, which they put on it. */
export function linkForTests(program, folder = 'bin') {
  const link = join(cache, folder, basename(program));
  if (program === link) return;
  mkdirSync(join(cache, folder), { recursive: true });
  // Replaced in one step, since another suite may be using the link.
  symlinkSync(program, `${link}.${process.pid}`);
  renameSync(`${link}.${process.pid}`, link);
}

export async function run(program, args, options = {}) {
  const child = spawn(program, args, { ...options, stdio: ['ignore', 'ignore', 'pipe'] });
  let errors = '';
  child.stderr.on('data', (text) => (errors += text));
  const [status] = await once(child, 'close');
  if (status !== 0) throw new Error(`${program} failed. ${errors.trim()}`);
}

export async function fromCondaForge(folder, ...names) {
  const conda = onPath('micromamba', 'mamba', 'conda');
  if (!conda) throw new Error('There is no micromamba, mamba or conda on PATH.');
  await run(conda, ['create', '--yes', '--prefix', folder, '--override-channels', '-c', 'conda-forge', ...names]);
}

/** Unpacks Debian's packages under `folder`, with those of their dependencies that the machine lacks. */
export async function fromDebian(folder, ...names) {
  if (!onPath('apt-get')) throw new Error('There is no apt-get on PATH.');
  const apt = join(folder, 'apt');
  const [lists, archives] = [join(apt, 'lists'), join(apt, 'archives')];
  for (const each of [lists, archives]) mkdirSync(join(each, 'partial'), { recursive: true });
  const settings = [`Dir::State::Lists=${lists}`, `Dir::Cache=${apt}`, 'Debug::NoLocking=1', 'Acquire::Languages=none'];
  const aptGet = (...args) => run('apt-get', ['-qq', ...settings.flatMap((setting) => ['-o', setting]), ...args]);

  // One broken source fails the update, though Debian's own lists have arrived.
  const updateFailure = await aptGet('update').catch((error) => error);
  await aptGet('install', '--download-only', '--reinstall', '--no-install-recommends', ...names).catch((error) => {
    throw updateFailure ?? error;
  });
  // The C library has to be the one that came with the machine's loader.
  const packages = readdirSync(archives).filter((name) => name.endsWith('.deb') && !name.startsWith('libc6_'));
  for (const name of packages) await run('dpkg-deb', ['--extract', join(archives, name), folder]);
  rmSync(apt, { recursive: true });
}

/**
 * Gives the `command` of the first source that can install a program in .cache, or that already has. `advice` is what
 * the user is told to do if none can.
 */
export async function installOnce(program, sources, advice) {
  // Suites run side by side, and several may need the same program.
  const lock = join(cache, `${program}.lock`);
  mkdirSync(cache, { recursive: true });
  while (!takeLock(lock)) await sleep(200);
  try {
    return await findOrInstall(program, sources, advice);
  } finally {
    rmSync(lock, { force: true });
  }
}

/** The lock is a file with its holder's process id. One whose holder has died is cleared for the next try. */
function takeLock(lock) {
  try {
    writeFileSync(lock, String(process.pid), { flag: 'wx' });
    return true;
  } catch (error) {
    if (error.code !== 'EEXIST') throw error;
  }
  try {
    process.kill(Number(readFileSync(lock, 'utf8')) || process.pid, 0);
  } catch (error) {
    if (error.code === 'ESRCH') rmSync(lock, { force: true });
  }
  return false;
}

async function findOrInstall(program, sources, advice) {
  const folderOf = (source) => join(cache, `${program}-${source.name}`);
  const receiptOf = (source) => join(folderOf(source), 'installed');
  const installed = sources.find((source) => existsSync(receiptOf(source)));
  if (installed) return installed.command(folderOf(installed));

  const faults = [];
  for (const source of sources) {
    console.error(`Installing ${program} from ${source.name} into .cache. This happens once.`);
    try {
      rmSync(folderOf(source), { recursive: true, force: true });
      await source.install(folderOf(source));
      writeFileSync(receiptOf(source), '');
      return source.command(folderOf(source));
    } catch (error) {
      faults.push(`  From ${source.name}: ${error.message}`);
    }
  }
  throw new Error([`Could not install ${program}. ${advice}`, ...faults].join('\n'));
}
