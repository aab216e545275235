import assert from 'node:assert/strict';
import { withAcpClis } from '../support/acp-clis';
import { withBubblewrap } from '../support/bubblewrap';
import { useDrover } from '../support/engine';
import { documentedProfiles } from './acp/profiles';
import { script, wholeTask } from './acp/whole-task';
import { describeSystem } from './describe-system';
import { useFarSides } from './executors/fixture';
import { asRoot } from './executors/namespaces';
import { contentsOf, describeSandbox } from './sandbox/fixture';

describe('an ACP agent that has no rules in Drover', function () {
  this.timeout(400_000);
  const start = useDrover();

  it("finishes a task on Qwen Code, from the manual's profile alone", async () => {
    const drover = await start({ script, env: withAcpClis, settings: { profiles: documentedProfiles } });
    await wholeTask(drover, { agent: 'qwen' });
  });
});

describeSandbox('ACP agents in a sandbox', () => {
  const start = useDrover();

  for (const agent of ['opencode', 'copilot'])
    it(`${agent} asks, outlives the engine and resumes, with the user's home unwritten`, async () => {
      const drover = await start({ script, env: (usual) => withBubblewrap(withAcpClis(usual)) });
      const before = contentsOf(drover.env.HOME);
      await wholeTask(drover, { agent, sandbox: { env: 'npm_config_offline' } });
      assert.deepEqual(contentsOf(drover.env.HOME), before);
    }).timeout(400_000);

  it('a pre-flight starts one there, and tries its login', async () => {
    const drover = await start({ env: (usual) => withBubblewrap(withAcpClis(usual)) });
    const value = { agent: 'copilot', prompt: 'Later', sandbox: true };
    const { findings } = await drover.api.preflight({ folder: drover.repo, source: { value } });
    assert.deepEqual(
      findings.filter(({ subject }) => subject === 'Copilot CLI').map(({ text }) => text),
      ['It starts, and its model answers.'],
    );
  }).timeout(400_000);
});

describeSystem('ACP agents on an SSH host', asRoot, function () {
  this.timeout(400_000);
  const far = useFarSides({ ssh: true });

  it('Gemini CLI asks, outlives the engine and resumes', async () => {
    const profile = { ...documentedProfiles['gemini-acp'], env: { GEMINI_CLI_TRUST_WORKSPACE: 'true' } };
    const drover = await far.start({ script, settings: { profiles: { 'gemini-acp': profile } } });
    await wholeTask(drover, { agent: 'gemini-acp', executor: 'box' });
  });
});
