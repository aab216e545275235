// What decides a setup command's output, besides its `inputs`.
import type { Environment } from '../../base/environment';

/** Version managers and package managers read these from the top of a project. */
export const TOOL_SETTINGS = [
  ...['.nvmrc', '.node-version', '.python-version', '.ruby-version', '.tool-versions', 'mise.toml', '.mise.toml'],
  ...['rust-toolchain', 'rust-toolchain.toml', '.npmrc', '.yarnrc', '.yarnrc.yml', 'bunfig.toml', '.bundle/config'],
];

/** Each runtime, with the programs that install packages for it. */
const RUNTIMES = {
  node: /^(node|npm|npx|yarn|pnpm|corepack|bun)$/,
  python3: /^(python3?|pip3?|uv|poetry|pipenv)$/,
  ruby: /^(ruby|bundle|gem|pod)$/,
  php: /^(php|composer)$/,
};

/** `npm run` sets the lower-case ones for its own use. */
const INSTALL_VARIABLE =
  /^(NODE_ENV|NODE_OPTIONS|CC|CXX|(C|CXX|LD)FLAGS|(NPM_CONFIG|YARN|BUNDLE|COMPOSER|PIP|UV)_\w+|npm_config_(omit|include|production|registry|ignore_scripts))$/;

/** The words of a command that could name a program. */
export const wordsOf = (command: string): string[] =>
  [...new Set(command.match(/(?<![\w./-])\w[\w.-]*/g))].slice(0, 20);

/** The runtimes whose versions matter. A script of the project's own could use any. */
export function runtimesOf(command: string): string[] {
  const words = wordsOf(command);
  const named = Object.entries(RUNTIMES).filter(([, pattern]) => words.some((word) => pattern.test(word)));
  return named.length > 0 ? named.map(([name]) => name) : Object.keys(RUNTIMES);
}

export const installVariables = (environment: Environment): Environment =>
  Object.fromEntries(Object.entries(environment).filter(([name]) => INSTALL_VARIABLE.test(name)));
