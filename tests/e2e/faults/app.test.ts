/** Compare, the run's page, Repeat, Models, Settings and the shell, on one home whose runs the tests share. */
import {
  copyFileSync,
  existsSync,
  mkdirSync,
  readdirSync,
  readFileSync,
  renameSync,
  rmSync,
  writeFileSync,
} from 'node:fs'
import { join } from 'node:path'
import { buffer } from 'node:stream/consumers'
import type { Locator, Page } from 'playwright-core'
import { expect, test } from 'vitest'
import yauzl from 'yauzl'
import { isActive } from '../../../src-main/contract/run'
import { eventually } from '../../support/cli'
import { tinyModel } from '../../support/models'
import { tinyRecipe } from '../../support/recipes'
import { checkScreen, dropFiles, shows } from '../support/browser'
import { chooseOnServer } from '../support/hosts'
import { layoutFaults } from '../support/layout'
import { serveForFile } from '../support/served'

const { app, open } = await serveForFile()
const recipe = await tinyRecipe(app.folder)
const listRuns = async () => (await app.call('runs.list', {})).runs

function ended(run: string) {
  return eventually(async () => {
    const detail = await app.call('runs.show', { run })
    expect(isActive(detail.status)).toBe(false)
    return detail
  }, 100)
}

const train = async (name: string, fields: Record<string, unknown>) =>
  ended((await app.call('runs.start', { recipe: fields, name })).run)

/** Presses "Start training" with a double click, and returns the one run that this must start. */
async function startTraining(page: Page) {
  const before = (await listRuns()).length
  await page.getByRole('button', { name: 'Start training' }).dblclick()
  await page.waitForURL(/#\/runs\/run-/)
  const run = await ended(page.url().split('/').at(-1)!)
  expect([run.status, (await listRuns()).length]).toEqual(['finished', before + 1])
  return run
}

/** Downloads a zip archive, and returns the contents of its files by their names. */
async function downloadArchive(page: Page, link: Locator): Promise<Record<string, Buffer>> {
  const [download] = await Promise.all([page.waitForEvent('download'), link.click()])
  expect(download.suggestedFilename()).toMatch(/\.zip$/)
  const zip = await yauzl.openPromise(await download.path())
  const files: Record<string, Buffer> = {}
  for await (const entry of zip.eachEntry())
    files[entry.fileName] = await buffer(await zip.openReadStreamPromise(entry))
  return files
}

const ownModel = join(app.folder, 'own.gguf')
copyFileSync(await tinyModel('f16'), ownModel)
const long = await train('Long', { ...recipe, epochs: 20, system: 'Add.' })
const short = await train('Short', { ...recipe, model: ownModel, learning_rate: 0.02 })

test('Compare keeps replies and choices through a reload, "Judge blind" and a new prompt, and undoes the last', async () => {
  const { page, button, field, figure, main, errors } = await open(`#/runs/${long.run}`)
  await main.getByRole('link', { name: 'Compare' }).click()
  await button('Ask the held-out prompts').click()
  await button('Judge blind').click()
  const preferTuned = async (round: number) => {
    const isLeft = /Reply A\s+It is/.test(await shows(main, `${round} of 4`))
    await page.keyboard.press(isLeft ? 'ArrowLeft' : 'ArrowRight')
  }
  await preferTuned(1)
  await preferTuned(2)
  const third = await shows(main, '3 of 4')
  await page.reload()
  expect(await shows(main, '3 of 4')).toBe(third)
  await button('Finish now').click()
  await button('Judge blind').click()
  await preferTuned(3)
  await button('About the same').dblclick()
  await shows(figure('Won, tied, lost'), '3, 1, 0')
  await button('Undo the last choice').click()
  await preferTuned(4)
  await shows(figure('Won, tied, lost'), '4, 0, 0')
  await page.keyboard.press('Backspace')
  await preferTuned(4)

  await field('Judge').selectOption('Original model')
  await field('Against').selectOption('Long')
  await button('Judge blind').click()
  await shows(figure('Won, tied, lost'), '0, 0, 4')
  await field('Message').fill('What is 3 and 1?')
  await field('Message').press('Enter')
  await shows(main, /Replies to 1 prompt[^]*4 choices on 4 prompts/)
  const messages = [
    { role: 'system', content: 'Add.' } as const,
    { role: 'user', content: 'What is 3 and 1?' } as const,
  ]
  const instructed = await app.call('chat.reply', { target: long.model_id, messages, temperature: 0, max_tokens: 256 })
  expect(await page.getByRole('article', { name: 'Original model' }).locator('p').textContent()).toBe(instructed.text)
  await page.reload()
  await button('Open').click()
  await shows(figure('Won, tied, lost'), '0, 0, 4')

  const original = page.getByRole('combobox', { name: 'Original model' })
  await page.getByRole('checkbox', { name: /^Short/ }).check()
  expect(await original.inputValue()).toBe(short.model_id)
  await shows(main, '“Original of Long”')
  await checkScreen(page, 'compare-originals')
  await page.getByRole('checkbox', { name: /^Short/ }).uncheck()
  expect([await original.inputValue(), errors]).toEqual([long.model_id, []])
})

test('Compare, opened from another run, puts a judging aside and keeps replies that are not judged', async () => {
  const { page, button, main } = await open(`#/runs/${long.run}`)
  async function askHeldOut() {
    await main.getByRole('link', { name: 'Compare' }).click()
    await button('Ask the held-out prompts').click()
  }
  await askHeldOut()
  await button('Judge blind').click()
  await button('About the same').click()
  await shows(main, '2 of 4')
  await page.evaluate((run) => (location.hash = `#/runs/${run}`), short.run)
  await askHeldOut()
  await shows(main, /Earlier comparisons[^]*1 choice on 4 prompts/)
  await button('Open').click()
  await shows(main, /Earlier comparisons[^]*Short[^]*0 choices on 4 prompts/)
})

test('the changes of a repeat survive a reload', async () => {
  const { page, button, field } = await open(`#/runs/${short.run}`)
  await button('Repeat with changes').click()
  await field('Passes').fill('9')
  await page.reload()
  expect(await field('Passes').inputValue()).toBe('9')
})

test('a lower loss is good news only after enough steps', async () => {
  const { page, main } = await open(`#/runs/${short.run}`)
  await shows(main.locator('.notice.warning'), /The run was short[^]*its loss fell[^]*4 steps are seldom enough/)
  expect(await main.locator('.notice.success').count()).toBe(0)
  await page.evaluate((run) => (location.hash = `#/runs/${run}`), long.run)
  await shows(main.locator('.notice.success'), 'The model got better')
})

test('deleting a run names the stage that started from it, whose repeat asks for another start', async () => {
  const parent = await train('Parent', recipe)
  const child = await train('Child', { ...recipe, from: parent.run })
  await app.call('runs.rename', { run: child.run, name: 'My own name' })
  const { page, button, link, field, dialog, main, errors } = await open(`#/runs/${parent.run}`)
  await button('Delete this run').click()
  await shows(dialog, /A later stage started from this run[^]*My own name/)
  await checkScreen(page, 'run-delete')
  await button('Delete').click()
  await link(/My own name/).click()
  await button('Repeat with changes').click()
  expect(await shows(main, 'The run that it started from has been deleted')).not.toContain('whetstone')
  expect(await field('Start from').locator('option').first().innerText()).toMatch(/^The run Long/)
  await checkScreen(page, 'repeat-choose')
  await button('Start from this').click()
  expect(await startTraining(page)).toMatchObject({ name: 'My own name', recipe: { ...child.recipe, from: long.run } })
  expect(errors).toEqual([])
})

test('the second click on "Warm start" neither starts another nor cancels it', async () => {
  const path = join(app.folder, 'tasks.csv')
  writeFileSync(path, 'question,answer\nWhat is 70 and 1?,71\nWhat is 80 and 1?,81\n')
  const { dataset } = await app.call('datasets.add', { path, name: 'Tasks' })
  const { page, button, status } = await open()
  const settings = { max_new_tokens: '2', group_size: '2', batch_size: '2', threads: '1', eval_fraction: '0' }
  const draft = {
    version: 1,
    step: 'settings',
    agent: { kind: 'math', fields: {} },
    dataset: dataset.id,
    model: long.model_id,
    settings,
  }
  await page.evaluate((text) => localStorage.setItem('whetstone.draft', text), JSON.stringify(draft))
  await page.reload()
  await button('Try 2 episodes').click()
  const place = (await button('Warm start').boundingBox())!
  // These are two single clicks, as some devices report them, near the edge where Cancel appears.
  for (let click = 0; click < 2; click++) await page.mouse.click(place.x + place.width - 20, place.y + place.height / 2)
  await shows(status, 'Finished')
  expect((await listRuns()).filter(({ name }) => name === 'Warm start')).toHaveLength(1)
})

test('a model in use names its runs, and one whose file is gone says so and is found again', async () => {
  const moved = join(app.folder, 'elsewhere', 'renamed.gguf')
  mkdirSync(join(moved, '..'))
  renameSync(ownModel, moved)
  const { page, button, heading, alert, dialog, main } = await open('#/models')
  await shows(main, `Its file is gone from ${ownModel}`)
  await checkScreen(page, 'models-missing')
  await chooseOnServer(page, button('Find the file of own'), recipe.model)
  await shows(alert, 'is not the file of “own”')
  await chooseOnServer(page, button('Find the file of own'), moved)
  expect(await shows(main, moved)).not.toContain('is gone')
  expect((await app.call('models.list', {})).models).toContainEqual(
    expect.objectContaining({ id: short.model_id, path: moved }),
  )

  await button('Remove own').click()
  expect(await shows(dialog, /needed by 1 run[^]*Short/)).not.toMatch(/run-\w{10}/)
  await dialog.getByRole('link', { name: /^Short/ }).click()
  await heading('Short').waitFor()
})

test('a dropped GGUF file becomes a model that outlasts its upload', async () => {
  const { page, heading, alert, main } = await open('#/runs')
  await heading('Runs').waitFor()
  const dropped = await tinyModel('f32', 'qwen2')
  await dropFiles(page, dropped)
  await shows(main.getByRole('list', { name: 'Your models' }), 'tiny-qwen2-f32')
  const [model] = (await app.call('models.list', {})).models
  expect(model).toMatchObject({ managed: true, path: join(app.home.models, `${model!.id}.gguf`) })

  rmSync(model!.path)
  await dropFiles(page, dropped)
  await eventually(() => expect(existsSync(model!.path)).toBe(true))
  writeFileSync(join(app.folder, 'notes.gguf'), 'These are only notes.')
  await dropFiles(page, join(app.folder, 'notes.gguf'))
  await shows(alert, /notes\.gguf is not a GGUF/)
})

test('a folder is downloaded as an archive, and exports are listed and deleted', async () => {
  const { page, button, link, dialog, main, errors } = await open(`#/runs/${long.run}`)
  await button('Export').click()
  expect(Object.keys(await downloadArchive(page, link('Download with its chat template')))).toEqual([
    expect.stringMatching(/\.lora\.gguf$/),
    expect.stringMatching(/\.lora\.gguf\.jinja$/),
  ])
  await button('Adapter for PEFT').click()
  await shows(dialog, 'zip archive')
  const archive = await downloadArchive(page, link('Download'))
  expect(Object.keys(archive)).toContainEqual(expect.stringMatching(/\/adapter_model\.safetensors$/))
  for (const [name, bytes] of Object.entries(archive))
    expect(bytes.equals(readFileSync(join(app.home.exports, name)))).toBe(true)
  await button('Close').click()

  await link('Settings').click()
  const beside = readdirSync(app.home.exports).filter((name) => name.includes('.lora.gguf'))
  expect(Object.keys(await downloadArchive(page, link(/^Download .*\.lora\.gguf$/))).sort()).toEqual(beside.sort())
  await checkScreen(page, 'settings-exports')
  const exports = main.getByRole('list', { name: 'Exports' }).getByRole('listitem')
  for (const left of [1, 0]) {
    await exports.first().getByRole('button').click()
    await dialog.getByRole('button', { name: 'Delete' }).click()
    await eventually(async () => expect([await exports.count(), await dialog.count()]).toEqual([left, 0]))
  }
  expect(readdirSync(app.home.exports)).toEqual([])
  await page.goBack()
  await button('Export').click()
  await shows(dialog, /Exported and checked[^]*\.lora\.gguf/)
  expect(errors).toEqual([])
})

test('a hint that was written for the command line is shown without its command', async () => {
  const { button, field, alert } = await open('#/models')
  const source = join(app.folder, 'nowhere.gguf')
  await expect(app.call('models.add', { source })).rejects.toMatchObject({
    hint: expect.stringContaining('whetstone model'),
  })
  await field('Hugging Face repository').fill(source)
  await button('Add').click()
  expect(await shows(alert, /does not exist[^]*Check the path/)).not.toContain('whetstone model')
})

test('in a narrow window the sidebar folds, and no screen breaks a word or scrolls sideways', async () => {
  const { page, button, link, main } = await open()
  const check = async (screen: string) => {
    await eventually(async () => expect(await page.locator('.loading').count()).toBe(0))
    for (const width of [720, 400]) {
      await page.setViewportSize({ width, height: 840 })
      // Charts follow the window's size a frame later.
      await page.evaluate(() => new Promise((done) => requestAnimationFrame(() => requestAnimationFrame(done))))
      const folder = process.env.WHETSTONE_SCREENSHOTS
      if (folder) await page.screenshot({ path: join(folder, `narrow-${width}-${screen.replace(/\W+/g, '-')}.png`) })
      expect.soft(await layoutFaults(page), `${screen} at ${width}`).toEqual([])
    }
  }
  await button(/Workshop advice/).click()
  await shows(main, '150 examples')
  await check('examples')
  await button('Continue').click()
  await check('model')
  expect((await page.locator('.sidebar').boundingBox())!.width).toBeLessThan(60)
  await link('Runs').click()

  const tabs = ['training', 'chat', 'checkpoints', 'details'].map((tab) => `runs/${long.run}/${tab}`)
  const others = [`repeat/${long.run}`, `overlay/${long.run},${short.run}`, 'compare', 'datasets', 'models', 'settings']
  for (const route of ['runs', ...tabs, ...others]) {
    await page.evaluate((route) => (location.hash = `#/${route}`), route)
    await check(route.replace(/run-\w+/g, ''))
  }
})
