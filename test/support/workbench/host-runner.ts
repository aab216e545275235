import { appendFileSync } from 'node:fs';

/** Runs in the extension host. Its console does not reach the terminal, so results go to a file, a line each. */
export async function run() {
  const { library, suite, results } = JSON.parse(process.env.DROVER_TEST_HOST_RUN);
  const { default: Mocha } = await import(library);
  const record = (result) => appendFileSync(results, `${JSON.stringify(result)}\n`);
  const mocha = new Mocha({ timeout: 90_000, forbidOnly: true, forbidPending: true, reporter: 'min' });
  mocha.addFile(suite);
  await new Promise((resolve) =>
    mocha
      .run(resolve)
      .on('pass', (test) => record({ title: test.fullTitle(), durationMs: test.duration }))
      .on('fail', (test, error) => record({ title: test.fullTitle(), failure: error.stack ?? String(error) })),
  );
  record({ finished: true });
}
