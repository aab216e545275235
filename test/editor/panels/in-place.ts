import assert from 'node:assert/strict';

export function inPlace(day) {
  it('offers Mark Done in place of Land, and ends with it', async () => {
    const task = await day.queue({ title: 'Sweep the yard', isolation: 'none', steps: [{ run: 'echo swept > yard' }] });
    await day.reaches(task, 'review');
    const panel = await day.showLog('Sweep the yard', '1 file');
    const button = (name) => panel.getByRole('button', { name, exact: true });
    await button('Show Changes').waitFor();
    await button('Mark Done').waitFor();
    assert.equal(await button('Land').count(), 0);
    await day.window.screenshot('task in place');
    await button('Mark Done').click();
    await day.reaches(task, 'done');
  });
}
