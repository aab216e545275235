import assert from 'node:assert/strict';
import { claude } from '../../src/agents/claude';
import { codex } from '../../src/agents/codex';
import { gemini } from '../../src/agents/gemini';
import { keyNamed } from '../../src/agents/screen/keyboard';
import { localFiles } from '../../src/executors/local/local';
import { scratch, writeFiles } from '../support/scratch';

const CTRL_ENTER = '\x1b[13;5u';

function read(cli, files = {}, { platform = 'linux', env = {} } = {}) {
  const HOME = scratch('home');
  const text = (value) => (typeof value === 'string' ? value : JSON.stringify(value));
  writeFiles(HOME, Object.fromEntries(Object.entries(files).map(([name, value]) => [name, text(value)])));
  return cli.userSettings({ HOME, USERPROFILE: HOME, ...env }, { files: localFiles, platform });
}
const chatKeys = (bindings) => ({ '.claude/keybindings.json': { bindings: [{ context: 'Chat', bindings }] } });

describe("a CLI's own settings", () => {
  it('name keys that a terminal can send', () => {
    const names = ['Return', 'control+enter', 'up', 'shift+up', 'f12', 'ctrl+x enter', 'hyper+a', 'wheel'];
    const sent = ['\r', CTRL_ENTER, '\x1b[A', '\x1b[1;2A', '\x1b[24~', '\x1b[120;5u\r', undefined, undefined];
    assert.deepEqual(names.map(keyNamed), sent);
  });

  it('leave the usual keys if they are missing or broken', async () => {
    const broken = { '.claude/keybindings.json': '{', '.codex/config.toml': '[', '.gemini/keybindings.json': '7' };
    for (const cli of [claude, codex, gemini])
      for (const files of [{}, broken]) {
        const { keys, fatal, hindrances } = await read(cli, files);
        assert.deepEqual([keys.submit, fatal, hindrances], ['\r', undefined, []]);
      }
  });

  it('keep Enter while it still sends, and take Ctrl+C for an Esc that is unbound', async () => {
    const { keys } = await read(claude, chatKeys({ 'ctrl+enter': 'chat:submit', esc: null }));
    assert.deepEqual([keys.submit, keys.interrupt], ['\r', '\x03']);
  });

  it('are fatal if no key sends a prompt', async () => {
    for (const [cli, files] of [
      [claude, chatKeys({ enter: 'chat:newline', x: 'chat:submit' })],
      [codex, { '.codex/config.toml': 'tui.keymap.composer.submit = []' }],
      [gemini, { '.gemini/keybindings.json': [{ command: '-input.submit', key: 'enter' }] }],
    ])
      assert.ok((await read(cli, files)).fatal.includes(Object.keys(files)[0]));
  });

  it("hold back Codex's Enter on Windows alone", async () => {
    const waits = async (platform) => (await read(codex, {}, { platform })).keys.enterAfterMs > 120;
    assert.deepEqual(await Promise.all(['linux', 'darwin', 'win32'].map(waits)), [false, false, true]);
  });

  for (const [cli, settings, named] of [
    [claude, { disableAllHooks: true }, /^disableAllHooks/],
    [claude, { allowedHttpHookUrls: ['https://example.com/*'] }, /^allowedHttpHookUrls/],
    [gemini, { general: { plan: { enabled: false } } }, /^general\.plan\.enabled/],
    [gemini, { security: { disableYoloMode: true } }, /^security\.disableYoloMode/],
    [gemini, { security: { auth: { selectedType: 'oauth-personal' } } }, /personal accounts/],
  ])
    it(`are a hindrance with ${JSON.stringify(settings)}`, async () => {
      const { hindrances } = await read(cli, { [`.${cli.program}/settings.json`]: settings });
      assert.equal(hindrances.length, 1);
      assert.match(hindrances[0], named);
    });
});
