import { expect, test } from 'vitest'
import { eventually, settings, startCli } from '../support/cli'
import { writePartlyAnswered } from '../support/distillation'
import { endless, tinyRecipe, writePairs } from '../support/recipes'
import { dropFiles, checkScreen, shows } from './support/browser'
import { serveAndOpen } from './support/served'

test('a finished run is continued with preferences, and any of its checkpoints chatted with and exported', async () => {
  const { app, page, button, link, tab, field, figure, main, dialog, status, errors } = await serveAndOpen('#/runs')
  const first = await app.call('runs.start', { recipe: await tinyRecipe(app.folder) })
  await main.getByRole('link', { name: 'sums' }).click()
  await button('Continue with preferences').click()
  await shows(main, 'This goes on from “sums”')
  await dropFiles(page, writePairs(app.folder))
  await shows(main, /20 pairs[^]*Preferences \(DPO\)[^]*Better\s+It is 1\.\s+Worse\s+Who knows/)
  await checkScreen(page, 'wizard-pairs')
  await button('Continue').click()

  await shows(figure('Method'), 'Preferences (DPO)')
  for (const fold of await page.locator('summary').all()) await fold.click()
  expect([await field('Beta').count(), await field('Rank').count(), await field('First cycle').count()]).toEqual([
    1, 0, 0,
  ])
  const typed = { Passes: '4', 'Sample replies': '1', 'Save every': '4', Threads: '1' }
  for (const [label, text] of Object.entries(typed)) await field(label).fill(text)
  const curve = page.getByRole('img', { name: 'The learning rate over 12 steps' }).locator('canvas')
  const picture = () => curve.evaluate((canvas: HTMLCanvasElement) => canvas.toDataURL())
  const cosine = await picture()
  await field('Schedule').selectOption('sgdr')
  await field('First cycle').fill('4')
  await eventually(async () => expect(await picture()).not.toBe(cosine))
  await checkScreen(page, 'wizard-schedule')
  await button('Start training').click()

  await shows(status, 'Finished')
  for (const name of ['Loss', 'Accuracy', 'Margin', 'Rewards'])
    await page.getByRole('img', { name: `${name} over 12 steps` }).waitFor()
  await shows(main, /fell from 0\.693[^]*Sample replies[^]*At the start[^]*Step 12/)
  await checkScreen(page, 'run-pairs')
  expect(await page.getByRole('navigation', { name: 'Stages' }).getByRole('link').getAttribute('href')).toContain(
    first.run,
  )

  await tab('Checkpoints').click()
  await shows(main, /Step 12\s+Newest[^]*Step 8[^]*Step 4/)
  await checkScreen(page, 'run-checkpoints')
  await button('Export step 4').click()
  await shows(dialog, /Exported and checked[^]*-step-4\.lora\.gguf/)
  await button('Close').click()
  await link('Chat with step 8').click()
  await field('Message').fill('What is 3 and 1?')
  await field('Message').press('Enter')
  await page.locator('article[aria-busy=false]').waitFor()
  expect([await main.getByRole('alert').count(), errors]).toEqual([0, []])
})

test('a fine-tuned model leads to a reward model, and that to a run whose page draws where both came from', async () => {
  const { app, page, button, link, field, figure, main, dialog, status, errors } = await serveAndOpen('#/runs')
  const first = await app.call('runs.start', { recipe: await tinyRecipe(app.folder) })
  await link(/sums/).first().click()
  await shows(status, 'Finished')
  await checkScreen(page, 'run-next-stages')
  await link('Train a reward model from it').click()
  await dropFiles(page, writePairs(app.folder))
  await button('Continue').click()
  await shows(figure('Method'), 'Reward model')
  await button('Start training').click()

  await button('Train a model with it').click()
  await shows(main, /Which prompts should it practise on[^]*This goes on from “sums”/)
  await button(/pairs\.jsonl/).click()
  await shows(main, 'Check your prompts')
  await checkScreen(page, 'wizard-prompts')
  await button('Continue').click()
  await field('Method').selectOption('distill')
  await shows(main, /have not been tuned[^]*The recipe has no/)
  await field('Method').selectOption('online_dpo')
  await shows(figure('Steps'), '40')
  await checkScreen(page, 'wizard-reward-model')
  await page.getByText('Episodes', { exact: true }).click()
  await field('Step limit').fill('3')
  await field('Longest reply').fill('6')
  await button('Start training').click()

  await shows(status, 'Finished')
  for (const name of ['Reward', 'KL', 'Length']) await page.getByRole('img', { name: `${name} over 3 steps` }).waitFor()
  expect(await main.getByText('Held-out loss', { exact: true }).count()).toBe(0)
  const stages = page.getByRole('navigation', { name: 'Stages' })
  await shows(stages, /Base model\s+sums[^]*Base model\s+sums[^]*pairs\s+Reward model\s+pairs\s+Online DPO/)
  await checkScreen(page, 'run-origins')
  const [last, judge] = (await app.call('runs.list', {})).runs
  expect(last!.recipe).toMatchObject({ from: first.run, reward_model: judge!.run, environment: 'none' })

  await stages.getByRole('link', { name: 'pairs' }).click()
  await button('Train a model with it').waitFor()
  await button('Delete this run').click()
  await shows(dialog, 'This run is in use')
  expect(errors).toEqual([])
})

test('a finished run is chosen as the teacher of another, which also learns from unanswered prompts', async () => {
  const { app, page, button, tab, field, figure, main, status, errors } = await serveAndOpen()
  const teacher = await app.call('runs.start', { recipe: await tinyRecipe(app.folder) })
  await eventually(async () => expect((await app.call('runs.show', { run: teacher.run })).status).toBe('finished'))
  await page.reload()
  await shows(main, 'What should the model learn?')
  await dropFiles(page, writePartlyAnswered(app.folder, 30, 20))
  await button('Continue').click()
  await main.getByRole('radio').first().check()
  await button('Continue').click()
  await field('Method').selectOption('distill')
  await shows(main, 'The recipe has no')
  await field('Teacher').selectOption(teacher.run)
  await shows(figure('Steps'), '8')
  await shows(main, /of that is the teacher's[^]*10 prompts of .* have no answer/)
  await checkScreen(page, 'wizard-teacher')
  await page.getByText('Expert settings').click()
  await field('Longest reply').fill('6')
  await button('Start training').click()

  await shows(status, 'Finished')
  await tab('Training').click()
  await page.getByRole('img', { name: 'Distance from the teacher over 8 steps' }).waitFor()
  await checkScreen(page, 'run-distilled')
  expect(errors).toEqual([])
})

test('a stage whose earlier run is deleted cannot be started, rather than falling back to the base model', async () => {
  const { app, page, button, link, main } = await serveAndOpen('#/runs')
  const { run } = await app.call('runs.start', { recipe: await tinyRecipe(app.folder) })
  await link(/sums/).first().click()
  await button('Continue with preferences').click()
  await dropFiles(page, writePairs(app.folder))
  await button('Continue').click()
  await app.call('runs.remove', { run })
  await shows(main, 'The run that this was to go on from has been deleted.')
  expect(await button('Start training').count()).toBe(0)
})

test('a run whose process was killed is offered at start-up, resumes with one click, and pauses', async () => {
  const { app, page, button, main, status, errors } = await serveAndOpen()
  const recipe = { ...(await tinyRecipe(app.folder)), ...endless, checkpoint_every: 25 }
  using host = startCli(app.home.root, ['train', ...settings(recipe), '--json'])
  const { run } = await host.line(({ event }) => event === 'start')
  await host.line(({ step }) => step === 30)
  host.child.kill('SIGKILL')
  await host.finished
  await page.reload()
  await shows(main, /“sums” was interrupted\.\s+It can go on from step \d+/)
  await checkScreen(page, 'interrupted')
  const { steps } = await app.call('runs.show', { run })

  await button('Resume').click()
  await shows(status, 'Training')
  await eventually(async () => expect((await app.call('runs.show', { run })).steps).toBeGreaterThan(steps))
  await button('Pause').click()
  await shows(status, 'Paused')
  await checkScreen(page, 'run-paused')
  const paused = await app.call('runs.show', { run })
  await page.getByRole('img', { name: `Loss over ${paused.steps.toLocaleString('en')} steps` }).waitFor()
  expect([paused.checkpoint, errors]).toEqual([paused.steps, []])
})
