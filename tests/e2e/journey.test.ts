/** The same user journey on every host: drop a CSV, train, see the chart move, stop, chat, export. */
import { join } from 'node:path'
import { expect, test } from 'vitest'
import { temporaryFolder } from '../support/app'
import { eventually, resultOf } from '../support/cli'
import { tinyModel } from '../support/models'
import { writeSums } from '../support/recipes'
import { checkScreen, shows } from './support/browser'
import { electronBinary, type Host, openElectron, openStandIn, openWeb } from './support/hosts'
import { screenOf } from './support/screen'

async function startTraining(host: Host, data: string, model: string): Promise<void> {
  const { page } = host
  const { button, heading, field, figure, main } = screenOf(page)
  await button(/Workshop advice/).waitFor()
  await checkScreen(page, 'wizard-start')
  await host.drop(data)
  await shows(main, /20 examples[^]*What is 0 and 1\?[^]*It is 1\./)
  await button('Continue').click()

  await heading('Which model should learn it?').waitFor()
  expect(await button('Continue').isDisabled()).toBe(true)
  await checkScreen(page, 'wizard-model-empty')
  await host.choose(button('GGUF file…'), model)
  await page.getByRole('radio', { checked: true }).waitFor()
  await checkScreen(page, 'wizard-model')
  await button('Continue').click()

  await shows(figure('Steps'), /^\d+$/)
  await checkScreen(page, 'wizard-settings')
  await page.getByText('Scoring and checkpoints').click()
  await field('Metrics').selectOption('None')
  await page.getByText('Expert settings').click()
  // Long enough that the run is still going when it is stopped.
  const typed = { Passes: '1000', 'Held-out share': '0.2', 'Batch size': '1', Rank: '4', Threads: '1' }
  for (const [label, text] of Object.entries(typed)) await field(label).fill(text)
  await field('Device').selectOption('cpu')
  await shows(figure('Steps'), '16,000')
  await checkScreen(page, 'wizard-expert')
  await button('Start training').click()
}

async function watchAndStop({ page }: Host): Promise<void> {
  const { button, figure, main, status } = screenOf(page)
  await shows(status, 'Training')
  const steps = async () => Number((await figure('Steps').innerText()).replaceAll(',', ''))
  const picture = () => page.locator('canvas').evaluate((canvas: HTMLCanvasElement) => canvas.toDataURL())
  await shows(figure('Time left'), /\d+ (s|min|h)/)
  await shows(figure('Speed'), /\d/)
  const [stepsBefore, pictureBefore] = [await steps(), await picture()]
  await eventually(async () => expect(await steps()).toBeGreaterThan(stepsBefore + 100))
  await eventually(async () => expect(await picture()).not.toBe(pictureBefore))
  await checkScreen(page, 'run-training')

  await button('Stop').click()
  await shows(status, 'Stopped')
  await shows(main, /What it learnt up to step [\d,]+ is kept/)
  await checkScreen(page, 'run-stopped')
}

/** Returns the replies of the fine-tune and of the original model. */
async function chat({ page }: Host, prompt: string): Promise<(string | null)[]> {
  const { button, field, link } = screenOf(page)
  await link('Chat with it').click()
  await checkScreen(page, 'chat-empty')
  await button('Options').click()
  await page.getByRole('slider').fill('0')
  await checkScreen(page, 'chat-options')
  await page.keyboard.press('Escape')
  await page.getByRole('switch').click()
  await field('Message').fill(prompt)
  await field('Message').press('Enter')
  const replies = page.locator('article[aria-busy=false] > p')
  await replies.nth(1).waitFor()
  await checkScreen(page, 'chat')
  return replies.allTextContents()
}

async function journey(open: (home: string) => Promise<Host>): Promise<void> {
  using folder = temporaryFolder()
  const home = join(folder.path, 'home')
  const [data, model] = [writeSums(folder.path), await tinyModel()]
  await using host = await open(home)
  const { page } = host
  const { button, dialog, figure, link, main, tab } = screenOf(page)

  await startTraining(host, data, model)
  await watchAndStop(host)
  const run = page.url().split('/').at(-1)!
  const stored = await resultOf(home, 'runs', 'show', run)
  expect(stored.recipe).toMatchObject({
    epochs: 1000,
    eval_fraction: 0.2,
    batch_size: 1,
    rank: 4,
    threads: 1,
    metrics: [],
  })
  expect(stored.after.loss).toBeLessThan(stored.before.loss)
  // The chart was built from events alone, so a matching count shows that no step was missed or repeated.
  await page.getByRole('img', { name: `Loss over ${stored.steps.toLocaleString('en')} steps` }).waitFor()

  const prompt = 'What is 3 and 1?'
  const [tuned, original] = await chat(host, prompt)
  expect(tuned).toBe((await resultOf(home, 'chat', run, '--prompt', prompt, '--temperature', '0')).text)
  expect(tuned).not.toBe(original)

  await button('Export').click()
  await shows(dialog, 'Exported and checked')
  expect(await figure('The exported file').innerText()).toBe(stored.after.loss.toFixed(3))
  await checkScreen(page, 'export')
  const adapter = join(folder.path, 'mine.gguf')
  await host.saveExport(adapter)
  await button('One merged model').click()
  await shows(dialog, 'The model was saved')
  expect(Number(await figure('The exported file').innerText())).toBeCloseTo(stored.after.loss, 1)
  const score = async (...target: string[]) =>
    (await resultOf(home, 'eval', ...target, '--no-metrics', '--data', data)).loss
  expect(await score(model, '--adapter', adapter)).toBeCloseTo(await score(run), 3)
  await button('Close').click()

  await tab('Details').click()
  await shows(main, run)
  await checkScreen(page, 'run-details')
  await link('Runs').click()
  await shows(page.getByRole('row').nth(1), /Stopped/)
  expect(host.errors).toEqual([])
}

test('in Chromium, on the web host', () => journey(openWeb))

test('on the built main and preload bundles, against the stand-in for Electron', () => journey(openStandIn))

test('in Electron', async ({ skip }) => {
  skip(!electronBinary(), 'Electron has no binary here, or there is no display')
  await journey(openElectron)
})
