import { createHash } from 'node:crypto';
import { readFile } from 'node:fs/promises';
import { join } from 'node:path';
import type { Environment } from '../../base/environment';
import { DroverError } from '../../base/errors';
import type { Logger } from '../../base/logger';
import { oneLine, plainText } from '../../base/text';
import type { Profile } from '../../core/settings';
import type { Agent } from '../../engine/ports/agents';
import type { Place } from '../../engine/ports/executor';
import { runProgram } from '../../processes/run-program';
import type { Cli, Origin } from '../cli';
import { findProgram, type Program } from '../program';
import { amended, askOnce } from '../one-shot';
import { Follower } from './monitor';
import { LiveSession } from './session';
import { unshimmed } from '../shim';

const ORIGIN_FILE = 'origin.json';
const VERSION_WAIT_MS = 30_000;

export interface AgentServices {
  readonly place: Place;
  readonly logger: Logger;
}

/** A CLI, with what the user's settings say about it. */
export interface Definition extends Pick<Profile, 'args' | 'env' | 'model'> {
  readonly name: string;
  readonly cli: Cli;
  readonly command: string;
}

/** Joins one CLI's own rules to the machinery that all of them share. */
export function createAgent(definition: Definition, { place, logger }: AgentServices): Agent {
  const { name, cli, command } = definition;
  const { sessions } = place;
  const { commands } = cli.typing;

  async function find(env: Environment): Promise<Program> {
    const program = await findProgram(command, { ...env, ...definition.env });
    if (program) return program;
    const install = cli.install ? `Install it with "${cli.install}"` : 'Install it';
    const message = `Cannot find ${cli.title} ("${command}"). ${install}, or give its path under "${name}" in the setting drover.agentPaths.`;
    throw new DroverError('agent_missing', message, { agent: name, install: cli.install });
  }

  return {
    name,
    title: cli.title,
    testedVersion: cli.testedVersion,
    can: {
      ...cli.can,
      clear: commands.clear !== undefined,
      init: commands.init !== undefined,
      compact: commands.compact !== undefined,
      askOnce: cli.oneShot !== undefined,
    },
    models: definition.model === undefined ? (cli.models ?? []) : [],
    initFiles: cli.initFiles,
    keyVariables: cli.keyVariables,
    refusals: (options, env) =>
      cli.refusals({ ...options, model: options.model ?? definition.model }, { ...env, ...definition.env }),
    locate: async (env) => (await find(env)).path,

    account(given) {
      const env = { ...given, ...definition.env };
      const values = [...cli.keyVariables, ...cli.accountVariables].map((variable) => env[variable] ?? '');
      if (!values.some(Boolean)) return cli.program;
      return `${cli.program}:${createHash('sha256').update(values.join('\0')).digest('hex').slice(0, 8)}`;
    },

    async version(given) {
      const { path, env } = await find(given);
      const start = await unshimmed(path);
      const { stdout, stderr } = await runProgram({
        ...start,
        args: [...start.args, '--version'],
        env,
        timeoutMs: VERSION_WAIT_MS,
      });
      return /\d+\.\d+[\w.-]*/.exec(stdout)?.[0] ?? oneLine(stdout || stderr, 60);
    },

    async launch(request) {
      const { path, env } = await find(request.env);
      const start = await unshimmed(path);
      const { model = definition.model, args } = request.options;
      const launch = await cli.launch({
        ...request,
        env,
        prompt: request.prompt === undefined ? undefined : plainText(request.prompt),
        options: { ...request.options, model, args: [...definition.args, ...args] },
        folder: sessions.folder(request.session),
        hookCommand: sessions.hookCommand,
      });
      const { facts = {}, opening, preface, tookPrompt } = launch;
      const { cwd, resume } = request;
      const origin: Origin = { cwd, atMs: Date.now(), resume, zone: env.TZ, facts, opening, preface };
      return {
        command: start.command,
        args: [...start.args, ...launch.args],
        env: amended(env, launch.env),
        files: { ...launch.files, [ORIGIN_FILE]: JSON.stringify(origin) },
        tookPrompt,
      };
    },

    async follow(request) {
      const origin = await readFile(join(sessions.folder(request.session), ORIGIN_FILE), 'utf8')
        .then((text) => JSON.parse(text) as Origin)
        // A session whose folder is lost still has an exit to report.
        .catch(() => ({ cwd: '', atMs: Date.now(), facts: {} }));
      const follower = new Follower(cli, origin, request, logger);
      await follower.attach(sessions);
      return new LiveSession(follower);
    },

    async askOnce(request, signal) {
      const { path, env } = await find(request.env);
      return askOnce({ cli, path, logger }, { ...request, env, model: request.model ?? definition.model }, signal);
    },
  };
}
