// Gives a CLI a home of its own in a task's sandbox, so that the user's settings for it are never written.
import { dirname, join } from 'node:path';
import type { Environment } from '../base/environment';
import { hostEntry } from '../base/hosts';
import type { Files, Sandbox } from '../engine/ports/executor';
import type { AgentAccess } from '../engine/ports/sessions';
import type { Product, SandboxNeeds } from './cli';

/** Copies what the CLI needs into its folder. Returns the variables that lead it there, and what its session may use. */
export async function settleIn(
  { sandbox, files }: { sandbox: Sandbox; files: Files },
  cli: Product,
  start: { program: string; env: Environment; folders: readonly string[] },
): Promise<{ env: Environment; access: AgentAccess }> {
  const { outside } = sandbox;
  const installed = [start.program, installationOf(await outside.files.realPath(start.program))];
  if (!cli.sandbox) return { env: {}, access: { read: installed } };

  const folder = await sandbox.agentFolder(cli.program);
  const needs = await cli.sandbox({ env: start.env, folders: start.folders, folder }, outside);
  const { usersFolder, ownFolder = folder } = needs;
  await files.makeFolder(ownFolder);
  for (const [name, text] of Object.entries(needs.files)) await files.write(join(ownFolder, name), text);
  const links = needs.read.map((name) => ({ path: join(ownFolder, name), target: join(usersFolder, name) }));
  const present = await Promise.all(links.map(({ target }) => outside.files.exists(target)));
  const access = {
    folder,
    read: [...installed, ...links.map(({ target }) => target)],
    links: links.filter((_, index) => present[index]),
    logins: needs.logins.map((name) => ({ original: join(usersFolder, name), copy: join(ownFolder, name) })),
    variables: [...Object.keys(needs.env), ...variablesOf(needs, start.env)],
    hosts: needs.endpoints.flatMap((endpoint) => hostEntry(endpoint) ?? []),
    needlessHosts: needs.needlessHosts,
  };
  return { env: needs.env, access };
}

/** Lets a session have the variables that its profile or its CLI's rules set. */
export const withVariables = (access: AgentAccess, set: object): AgentAccess => ({
  ...access,
  variables: [...(access.variables ?? []), ...Object.keys(set)],
});

const variablesOf = ({ variables }: SandboxNeeds, env: Environment): string[] =>
  Object.keys(env).filter((name) =>
    variables.some((each) => (typeof each === 'string' ? each === name : each.test(name))),
  );

/** A program from npm needs the packages beside it, and one in a Python environment needs that. Any other is one file. */
function installationOf(program: string): string {
  const packages = /^.*?\/node_modules(?=\/)/.exec(program)?.[0];
  return packages ?? (/\/(venvs|tools)\/[^/]+\/bin\/[^/]+$/.test(program) ? dirname(dirname(program)) : program);
}
