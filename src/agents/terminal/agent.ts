import { join } from 'node:path';
import type { Environment } from '../../base/environment';
import { DroverError } from '../../base/errors';
import { parseJson, plainText } from '../../base/text';
import { faultIn } from '../../core/stored';
import type { Agent } from '../../engine/ports/agents';
import type { Place } from '../../engine/ports/executor';
import { originSchema, type AgentServices, type Cli, type Definition, type Origin, type UserSettings } from '../cli';
import { askOnce, tryAccount } from '../one-shot';
import { amended, installation, textIn, unshimmed } from '../program';
import { settleIn, withVariables } from '../sandbox';
import { answeringToolCalls, toolServer } from '../tools';
import { Monitor } from './monitor';
import { LiveSession } from './session';

const ORIGIN_FILE = 'origin.json';

/** Joins one CLI's own rules to the machinery that all of them share. */
export function createAgent(definition: Definition<Cli>, { place, logger, toolScript }: AgentServices): Agent {
  const { cli } = definition;
  const { find, facts: installed } = installation(definition, place);
  const { sessions, sandbox } = place;
  /** Where the program is installed, and the keepers' folders are. */
  const machine = sandbox?.outside ?? place;
  const { files } = machine;
  const { commands } = cli.typing;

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
    ...installed,
    can: {
      ...cli.can,
      clear: commands.clear !== undefined,
      init: commands.init !== undefined,
      compact: commands.compact !== undefined,
      askOnce: cli.oneShot !== undefined,
    },
    toolFiles: cli.toolFiles,
    refusals: (options, env) =>
      cli.refusals({ ...options, model: options.model ?? definition.model }, { ...env, ...definition.env }, place),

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
      const folder = sessions.folder(request.session);
      const tools = request.options.delegate ? toolServer(await toolScript(), folder, place.platform) : undefined;
      const context = {
        ...request,
        env,
        prompt: request.prompt === undefined ? undefined : plainText(request.prompt),
        options: { ...request.options, model, args: [...definition.args, ...args] },
        folder,
        tools,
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
        files: { ...tools?.files, ...launch.files, [ORIGIN_FILE]: JSON.stringify(origin) },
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
      await monitor.attach(answeringToolCalls(sessions, request));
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
