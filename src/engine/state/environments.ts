import type { Environment } from '../../base/environment';
import { DroverError } from '../../base/errors';
import { masker, maskSecrets, secretParts } from '../../base/secrets';
import type { Private } from '../../core/task/spec';
import { sentVariables, type Placement } from '../../core/task/placement';
import type { Agent } from '../ports/agents';
import type { Task } from '../../core/task/task';
import { variablesOf } from '../../core/workspace/workspace';
import type { TaskFiles } from '../ports/store';

const CREDENTIAL_NAME = /(^|_)(API_?KEY|KEY|TOKEN|SECRET|PASSWORD|PASSWD)$/i;
/** Settings have such names too, with short words or paths as their values. */
const CREDENTIAL_VALUE = /^[^\s/~].{11}/;

/** The variables that each task runs with. They come from its submitter, never from whoever hosts the engine. */
export class Environments {
  readonly #masked = new Map<string, readonly string[]>();

  constructor(
    private readonly files: Pick<TaskFiles, 'readPrivate' | 'writePrivate'>,
    /** The variables that hold the user's login to the forge. */
    private readonly tokenVariables: readonly string[],
  ) {}

  async read(task: string): Promise<Private> {
    const saved = (await this.files.readPrivate(task)) ?? { env: {}, mcpServers: {} };
    const secrets = secretParts(Object.values(saved.env));
    if (secrets.length > 0) this.#masked.set(task, secrets);
    return saved;
  }

  /** Everything that the task's processes get. Rejects with `environment_gone` once it has been dropped. */
  async of(task: Task): Promise<Environment> {
    const { environment, env } = await this.read(task.id);
    if (!environment) {
      throw new DroverError('environment_gone', `"${task.spec.title}" is over, and its environment is no longer kept.`);
    }
    // The user may have set a token only so that Drover can reach the forge. A task that needs it has to name it.
    const { spec, placement } = task;
    const named = [...(spec.sandbox?.env ?? []), ...(placement?.settings.env ?? [])];
    const withheld = (spec.issue ?? spec.pr) ? this.tokenVariables.filter((name) => !named.includes(name)) : [];
    const given = Object.entries(environment).filter(([name]) => !withheld.includes(name.toUpperCase()));
    return { ...Object.fromEntries(given), DROVER_TASK: task.id, ...variablesOf(task.workspace), ...env };
  }

  /** Who pays for an agent's work on the task. */
  async accountOf(task: Task, agent: Pick<Agent, 'account'>): Promise<string> {
    return accountOf(agent, await this.of(task), (await this.read(task.id)).env, task.placement);
  }

  /** The values under the task's `env`, which stay out of logs and timelines. */
  async secrets(task: string): Promise<readonly string[]> {
    await this.read(task);
    return this.#masked.get(task) ?? [];
  }

  /** Hides those values. Whatever starts or follows one of the task's processes has read them by then. */
  mask(task: string, text: string): string {
    return maskSecrets(text, this.#masked.get(task) ?? []);
  }

  /** Hides those values, and the keys in the submitter's environment, which a tool's output can show. */
  async conversationMask(task: string): Promise<(text: string) => string> {
    const { env, environment = {} } = await this.read(task);
    const keys = Object.entries(environment).flatMap(([name, value]) =>
      CREDENTIAL_NAME.test(name) && CREDENTIAL_VALUE.test(value) ? value : [],
    );
    return masker(secretParts([...Object.values(env), ...keys]));
  }

  /** Gives a task a submitter's environment again, unless it still has one. */
  async revive(task: string, environment: Environment): Promise<void> {
    const saved = await this.read(task);
    if (!saved.environment) await this.files.writePrivate(task, { ...saved, environment });
  }

  /** Keeps a caller's environment for reaching the forge, as long as the task has its own. Its processes never get it. */
  async keepForForge(task: string, forgeEnvironment: Environment): Promise<void> {
    const saved = await this.read(task);
    if (saved.environment) await this.files.writePrivate(task, { ...saved, forgeEnvironment });
  }

  /** Drops the submitter's environment of a task that cannot run again. */
  async drop(task: string): Promise<void> {
    const { environment, forgeEnvironment, ...rest } = await this.read(task);
    if (environment) await this.files.writePrivate(task, rest);
    this.#masked.delete(task);
  }
}

/** On an executor, only a key that is sent there counts. `own` is the task's `env`. */
export const accountOf = (agent: Pick<Agent, 'account'>, all: Environment, own: Environment, placement?: Placement) =>
  placement ? agent.account(sentVariables(all, placement.settings, own), placement.executor) : agent.account(all);
