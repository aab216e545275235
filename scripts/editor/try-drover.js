import { execFileSync } from 'node:child_process';
import { once } from 'node:events';
import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { delimiter, join } from 'node:path';
import spawn from 'cross-spawn';
import { register } from 'tsx/esm/api';
import which from 'which';
import { packageExtension } from '../package/vsix.js';
import { linkBubblewrap } from '../programs/bubblewrap.js';
import { startCodeServer } from './code-server.js';
import { createProfile, hasDisplay, screenVariables } from './profile.js';

/** Installs a fresh VSIX in a throwaway profile, and opens `folder` or else the demo, until the user is done. */
export async function tryDrover(folder) {
  const place = mkdtempSync(join(tmpdir(), 'drover-profile-'));
  process.once('exit', () => rmSync(place, { recursive: true, force: true, maxRetries: 3 }));
  console.log('Building Drover…');
  execFileSync(process.execPath, [join(import.meta.dirname, '..', 'build.js')], { stdio: 'inherit' });
  const vsix = await packageExtension(join(place, 'drover.vsix'));

  // Under npm, one Ctrl+C arrives twice, so the listener has to stay.
  const interrupted = new Promise((resolve) =>
    ['SIGINT', 'SIGTERM', 'SIGHUP'].map((name) => process.on(name, resolve)),
  );
  const trial = folder ? ownFolder(folder) : await demo();
  try {
    const code = findDesktopEditor();
    const options = { ...trial, vsix, profile: createProfile(place, trial.settings) };
    const editor = await (code ? openOnDesktop(code, options) : openInBrowser(options));
    console.log(`\n${editor.directions}\n\n${trial.directions}\n`);
    await Promise.race([interrupted, editor.exited]);
    await editor.stop();
  } finally {
    await trial.stop?.();
  }
}

async function demo() {
  // The demo goes on without it, and says so.
  await linkBubblewrap().catch((error) => console.warn(error.message));
  register();
  const { startDemo } = await import('../demo/demo.ts');
  return startDemo();
}

function ownFolder(folder) {
  // What npm adds for its own scripts would send the user's `npm` and their tools to this project.
  const env = Object.fromEntries(Object.entries(process.env).filter(([name]) => !/^(npm_|INIT_CWD$)/.test(name)));
  const path = Object.keys(env).find((name) => name.toUpperCase() === 'PATH');
  const entries = env[path].split(delimiter).filter((entry) => !/node_modules.\.bin$|node-gyp-bin$/.test(entry));
  return {
    folder,
    env: { ...env, [path]: entries.join(delimiter) },
    args: [],
    directions: 'Run "Drover: New Task". Tasks use your own agents and accounts, and outlive this profile.',
  };
}

/** In a remote window's terminal, `code` only talks to that window, and cannot take another profile. */
function findDesktopEditor() {
  const code = hasDisplay() && which.sync('code', { nothrow: true });
  return code && !code.includes('remote-cli') ? code : undefined;
}

function openOnDesktop(code, { folder, env, args, vsix, profile }) {
  const options = { env: { ...screenVariables(), ...env }, stdio: ['ignore', 'ignore', 'inherit'] };
  if (spawn.sync(code, [...profile.args, '--install-extension', vsix], options).status !== 0) {
    throw new Error(`${code} could not install the VSIX. Drover needs VS Code 1.100 or later.`);
  }
  const waiter = spawn(code, [...profile.args, ...args, '--use-inmemory-secretstorage', '--wait', folder], options);
  return {
    directions: 'Drover is open in a new VS Code window. Close that window to stop.',
    exited: once(waiter, 'exit'),
    stop: () => waiter.kill(),
  };
}

async function openInBrowser({ folder, ...options }) {
  const server = await startCodeServer(options);
  const address = `${server.url}/?${new URLSearchParams({ folder })}`.replaceAll('%2F', '/');
  return { ...server, directions: `  Open      ${address}\n  Password  ${server.password}\n  Stop      Ctrl+C` };
}
