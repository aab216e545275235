import { createHash } from 'node:crypto';
import { join } from 'node:path';
import type { Environment } from '../../base/environment';
import { DroverError } from '../../base/errors';
import type { Logger } from '../../base/logger';
import { oneLine, parseJson, plainText } from '../../base/text';
import type { Profile } from '../../core/settings';
import { faultIn } from '../../core/stored';
import type { Agent } from '../../engine/ports/agents';
import type { Place } from '../../engine/ports/executor';
import { originSchema, type Cli, type Origin, type UserSettings } from '../cli';
import { askOnce, tryAccount } from '../one-shot';
import { amended, findProgram, textIn, unshimmed, type FoundProgram } from '../program';
import { settleIn, withVariables } from '../sandbox';
import { Monitor } from './monitor';
import { LiveSession } from './session';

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
  const { sessions, sandbox } = place;
  /** Where the program is installed, and the keepers' folders are. */
  const machine = sandbox?.outside ?? place;
  const { files } = machine;
  const { commands } = cli.typing;

  async function find(env: Environment): Promise<FoundProgram> {
    const program = await findProgram(command, { ...env, ...definition.env }, machine);
    if (program) return program;
    const install = cli.install ? `Install it with "${cli.install}"` : 'Install it';
    const message = place.remote
      ? `Cannot find ${cli.title} ("${command}") on the executor. ${install} there, in a folder on its PATH.`
      : `Cannot find ${cli.title} ("${command}"). ${install}, or give its path under "${name}" in the setting drover.agentPaths.`;
    throw new DroverError('agent_missing', message, { agent: name, install: cli.install });
  }

  async function userSettings(env: Environment, where: Place, cwd?: string): Promise<UserSettings | undefined> {
    const settings = await cli.userSettings?.(env, where, cwd);
    if (settings?.fatal) throw new DroverError('input_not_taken', `${cli.title} cannot take input. ${settings.fatal}`);
    return settings;
  }

  /** Without its origin, a session can still be followed by its hooks and its screen, and has an exit to report. */
  async function readOrigin(session: string): Promise<Origin> {
    const origin = parseJson(await textIn(files, join(sessions.folder(session), ORIGIN_FILE)));
    const fault = faultIn(originSchema, origin);
    if (!fault) return origin as Origin;
    logger.warn(`Could not use ${ORIGIN_FILE} of session ${session}: ${fault}`);
    return { cwd: '', atMs: place.now(), facts: {} };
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
      cli.refusals({ ...options, model: options.model ?? definition.model }, { ...env, ...definition.env }, place),
    locate: async (env) => (await find(env)).path,

    account(given, executor) {
      const env = { ...given, ...definition.env };
      const values = [...cli.keyVariables, ...cli.accountVariables].map((variable) => env[variable] ?? '');
      if (!values.some(Boolean)) return executor === undefined ? cli.program : `${cli.program}@${executor}`;
      return `${cli.program}:${createHash('sha256').update(values.join('\0')).digest('hex').slice(0, 8)}`;
    },

    async version(given) {
      const { path, env } = await find(given);
      const start = await unshimmed(files, path);
      const args = [...start.args, '--version'];
      const { stdout, stderr } = await place.exec({ ...start, args, env, timeoutMs: VERSION_WAIT_MS });
      return /\d+\.\d+[\w.-]*/.exec(stdout)?.[0] ?? oneLine(stdout || stderr, 60);
    },

    async hindrances(env) {
      return (await userSettings({ ...env, ...definition.env }, machine))?.hindrances ?? [];
    },

    async launch(request) {
      const { path, env: found } = await find(request.env);
      const start = await unshimmed(files, path);
      const folders = [request.cwd, ...request.folders];
      const settled =
        sandbox && (await settleIn({ sandbox, files: place.files }, cli, { program: path, env: found, folders }));
      const env = { ...found, ...settled?.env };
      const { model = definition.model, args } = request.options;
      const context = {
        ...request,
        env,
        prompt: request.prompt === undefined ? undefined : plainText(request.prompt),
        options: { ...request.options, model, args: [...definition.args, ...args] },
        folder: sessions.folder(request.session),
        hookCommand: sessions.hookCommand,
      };
      const keys = (await userSettings(env, place, request.cwd))?.keys;
      const launch = await cli.launch(context, place);
      const { facts = {}, opening, preface, tookPrompt } = launch;
      const { cwd, resume } = request;
      const origin: Origin = { cwd, atMs: place.now(), resume, zone: env.TZ, facts, opening, preface, keys };
      return {
        command: start.command,
        args: [...start.args, ...launch.args],
        env: amended(env, launch.env),
        files: { ...launch.files, [ORIGIN_FILE]: JSON.stringify(origin) },
        tookPrompt,
        ...(settled && { access: withVariables(settled.access, { ...definition.env, ...launch.env }) }),
      };
    },

    async follow(request) {
      const origin = await readOrigin(request.session);
      const monitor = new Monitor(
        cli,
        origin,
        request,
        logger,
        () => place.now(),
        cli.transcriptReader?.(origin, place),
      );
      await monitor.attach(sessions);
      return new LiveSession(monitor);
    },

    async askOnce(request, signal) {
      const { path, env } = await find(request.env);
      const { model = definition.model } = request;
      return askOnce({ cli, path, place, logger }, { ...request, env, model }, signal);
    },

    async tryAccount(request, signal) {
      if (!cli.oneShot) return 'untried';
      const { path, env } = await find(request.env);
      const { model = definition.model } = request;
      const settled =
        sandbox && (await settleIn({ sandbox, files: place.files }, cli, { program: path, env, folders: [] }));
      const caller = { cli, path, place, logger, access: settled && withVariables(settled.access, definition.env) };
      return tryAccount(caller, cli.oneShot, { ...request, env: { ...env, ...settled?.env }, model }, signal);
    },
  };
}
