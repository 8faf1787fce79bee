/** Each fault shows its cause and the next step on screen, and the app goes on working. */
import { mkdirSync, readFileSync, writeFileSync } from 'node:fs'
import { join } from 'node:path'
import { expect, onTestFinished, test, vi } from 'vitest'
import { writeGguf } from '../../src-main/formats/gguf'
import { startWebHost } from '../../src-main/hosts/web/server'
import { eventually } from '../support/cli'
import { tinyModel } from '../support/models'
import { endless, tinyRecipe, writeSums } from '../support/recipes'
import { dropFiles, checkScreen, shows } from './support/browser'
import { chooseOnServer } from './support/hosts'
import { otherServer, serveAndOpen } from './support/served'

function write(folder: string, name: string, content: string | Buffer): string {
  writeFileSync(join(folder, name), content)
  return join(folder, name)
}

test('a file that cannot be trained on is refused with its cause, and the next one works', async () => {
  const { app, page, alert, main, button, errors } = await serveAndOpen()
  await button('Choose a file…').waitFor()
  const unanswered = write(app.folder, 'unanswered.csv', 'question,answer\nWhy?,\nHow?,\n')
  const cases: [string[], RegExp][] = [
    [[write(app.folder, 'empty.csv', '')], /^empty\.csv is empty[^]*another file/],
    [[write(app.folder, 'cut.json', '[{"prompt": "a", "answer"')], /^cut\.json/],
    [[mkdirSync(join(app.folder, 'nothing'), { recursive: true })!], /^nothing holds no files[^]*Drop a folder of/],
    [[unanswered], /unanswered\.csv[^]*Row 2/],
  ]
  for (const [files, message] of cases) {
    await dropFiles(page, ...files)
    await shows(alert, message)
    await checkScreen(page, 'error-file')
  }
  await checkScreen(page, 'error-no-rows')
  expect(await app.call('datasets.list', {})).toEqual({ datasets: [] })

  await dropFiles(page, unanswered, writeSums(app.folder))
  await shows(main, /unanswered\.csv and 1 more[^]*20 examples/)
  expect([await alert.count(), errors]).toEqual([0, []])
})

test('an unusable model and a failed download are explained, and a good model can still be added', async () => {
  vi.stubEnv('HF_ENDPOINT', (await otherServer({ dead: true })).origin)
  onTestFinished(() => void vi.unstubAllEnvs())
  const { app, page, alert, button, field, main, errors } = await serveAndOpen('#/models')
  await shows(main, 'No models yet')
  await checkScreen(page, 'models-empty')
  const whole = readFileSync(await tinyModel())
  const mamba = join(app.folder, 'mamba.gguf')
  await writeGguf(mamba, { 'general.architecture': { type: 'string', value: 'mamba' } }, [])

  await chooseOnServer(page, button('GGUF file…'), write(app.folder, 'cut.gguf', whole.subarray(0, -1000)))
  await shows(alert, /cut\.gguf.*cut[^]*again/)
  await checkScreen(page, 'error-model')
  await chooseOnServer(page, button('GGUF file…'), mamba)
  await shows(alert, /mamba[^]*llama/i)
  await button(/^Get .* instead$/).click()
  await shows(alert, /127\.0\.0\.1/)
  await button('Dismiss').click()
  await shows(main, /For 4 GB of memory[^]*SmolLM2 135M Instruct\s+Tested with real weights/)
  await button('Download SmolLM2 135M Instruct').click()
  await shows(alert, /127\.0\.0\.1[^]*connection[^]*Try again/)
  await checkScreen(page, 'error-network')
  await button('Dismiss').click()
  expect([await alert.count(), await app.call('models.list', {})]).toEqual([0, { models: [] }])

  await button('GGUF file…').click()
  await eventually(async () => expect(await field('Path').inputValue()).toBe(app.folder))
  await field('Path').fill(join(app.folder, 'nowhere'))
  await field('Path').press('Enter')
  await shows(page.getByRole('dialog'), /nowhere does not exist/)
  await field('Path').fill(await tinyModel())
  await field('Path').press('Enter')
  await page.getByRole('list', { name: 'Your models' }).waitFor()
  expect([await alert.count(), errors]).toEqual([0, []])
})

test('a killed worker fails its run with the reason, and the checkpoint can still be exported', async () => {
  const { app, host, page, alert, button, dialog, link, status, errors } = await serveAndOpen()
  const recipe = { ...(await tinyRecipe(app.folder)), ...endless, checkpoint_every: 5 }
  const { run } = await app.call('runs.start', { recipe })
  await page.goto(`${host.url}#/runs/${run}`)
  await eventually(async () => expect((await app.call('runs.show', { run })).checkpoint).not.toBeNull())
  process.kill(app.context.supervisor.pids('trainer')[0]!, 'SIGKILL')

  await shows(status, 'Failed')
  await shows(alert, /trainer process was killed[^]*Try again/)
  await checkScreen(page, 'error-worker')
  await link('Chat with it').waitFor()
  await button('Export').click()
  await shows(dialog, 'Exported and checked')
  expect(errors).toEqual([])
})

test('a connection that drops comes back, and the chart catches up', async () => {
  const { app, host, page, main, status } = await serveAndOpen()
  let tunnel: { open: boolean; cut?: () => Promise<void> } = { open: true }
  await page.routeWebSocket(/api\/socket/, (socket) => {
    if (!tunnel.open) return socket.close()
    socket.connectToServer()
    tunnel = { open: true, cut: () => socket.close() }
  })
  const { run } = await app.call('runs.start', { recipe: { ...(await tinyRecipe(app.folder)), ...endless } })
  await page.goto(`${host.url}#/runs/${run}`)
  await page.reload()
  await shows(main, 'Training loss')

  tunnel.open = false
  await tunnel.cut!()
  await page.getByText('Connection lost').waitFor()
  await checkScreen(page, 'error-connection')
  await app.call('runs.stop', { run })
  await eventually(async () => expect((await app.call('runs.show', { run })).status).toBe('stopped'))
  tunnel.open = true
  await shows(status, 'Stopped')
  const { steps } = await app.call('runs.show', { run })
  await page.getByRole('img', { name: `Loss over ${steps.toLocaleString('en')} step` }).waitFor()
  expect(await page.getByText('Connection lost').count()).toBe(0)
})

test('a server that was restarted says to open its new address', async () => {
  const { app, host, alert, button } = await serveAndOpen()
  await button('Choose a file…').waitFor()
  await host.close()
  const restarted = await startWebHost(app, { port: Number(new URL(host.url).port) })
  onTestFinished(() => restarted.close())
  await shows(alert, /restarted[^]*new address/)
})
