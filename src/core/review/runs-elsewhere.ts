/** Files and folders, at any depth, that a program other than the task will run or obey once they have landed. */
const NAMES = [
  // Git hooks and settings
  String.raw`\.husky|\.githooks|\.pre-commit-config\.ya?ml|\.?lefthook[\w.-]*|\.gitattributes|\.gitmodules|\.lfsconfig`,
  // Editors and shells
  String.raw`\.vscode|\.idea|\.zed|\.devcontainer(\.json)?|[^/]+\.code-workspace|\.envrc|\.?mise\.toml`,
  // Agents
  String.raw`\.claude|\.codex|\.gemini|\.cursor|\.agents|\.mcp\.json`,
  // CI
  String.raw`\.(github|gitea|forgejo)(/(workflows|actions)|$)|\.gitlab-ci\.yml|\.circleci|\.buildkite|\.travis\.yml`,
  String.raw`Jenkinsfile|(azure|bitbucket)-pipelines\.ya?ml`,
  // Drover, and the package managers' settings from which a later sandbox takes its hosts
  String.raw`\.drover|[^/]+\.drover\.(ya?ml|json)|\.npmrc|\.yarnrc(\.yml)?|\.cargo|uv\.toml`,
];
const PATTERN = new RegExp(`(^|/)(${NAMES.join('|')})(/|$)`, 'i');

export const runsElsewhere = (path: string): boolean => PATTERN.test(path);
