/** The wizard's data and settings steps, and the pages of datasets: nothing given to them is lost or misread unseen. */
import { readFileSync, writeFileSync } from 'node:fs'
import { join } from 'node:path'
import { expect, onTestFinished, test, vi } from 'vitest'
import { StandInHub } from '../../support/hub'
import { tinyModel } from '../../support/models'
import { checkScreen, shows } from '../support/browser'
import { serveForFile } from '../support/served'

const { app, open } = await serveForFile()
const model = await app.call('models.add', { source: await tinyModel() })

const lines = (count: number, line: (index: number) => string) =>
  Array.from({ length: count }, (_, index) => `${line(index)}\n`).join('')

function saved(name: string, content: string): string {
  writeFileSync(join(app.folder, name), content)
  return join(app.folder, name)
}

async function openAt(fragment = '#/new') {
  const screen = await open(fragment)
  const { page, button, link } = screen
  return {
    ...screen,
    examples: page.locator('.example'),
    async add(files: Record<string, string>) {
      await button('Choose a file…').waitFor()
      const paths = Object.entries(files).map(([name, content]) => saved(name, content))
      await page.locator('input[type=file]:not([webkitdirectory])').setInputFiles(paths)
    },
    async download(name: string) {
      const [file] = await Promise.all([page.waitForEvent('download'), link(name).click()])
      return readFileSync(await file.path(), 'utf8')
    },
  }
}

test('Instructions at "None" gives none, and picks and cleaning outlast a reload and the column chooser', async () => {
  const { page, add, button, field, main, examples, errors } = await openAt()
  const row = (index: number) => `Billing,Where is order ${index} now?,Write to desk@example.com for it.`
  await add({ 'desk.csv': `System,Customer wrote,We said\n${lines(3, row)}` })
  await field('Prompt').selectOption('We said')
  await page.reload()
  expect([await field('Prompt').inputValue(), await field('Instructions').inputValue()]).toEqual(['3', '0'])
  await field('Prompt').selectOption('Customer wrote')
  await button('Use these columns').click()
  await shows(main, /1 column is not used\s+System/)
  expect(await shows(examples, 'desk@example.com')).not.toContain('Billing')

  await page.getByText('Cleaning', { exact: true }).click()
  await field('Hide email addresses').check()
  await button('Columns').click()
  await field('Instructions').selectOption('System')
  await button('Use these columns').click()
  expect(await shows(examples, /Billing[^]*Write to \[email\]/)).not.toContain('desk@example.com')
  expect([await field('Hide email addresses').isChecked(), errors]).toEqual([true, []])
})

test('a header of two questions is the header, and another row can be chosen as that', async () => {
  const { add, button, field, main, examples } = await openAt()
  const row = (index: number) => `Is order ${index} on its way?,It left us on day ${index}.`
  await add({ 'form.csv': `What did they ask?,What did we say?\n${lines(4, row)}` })
  expect(await field('Header row').inputValue()).toBe('1')
  await button('Use these columns').click()
  await shows(main, '4 examples')
  expect(await shows(examples, 'order 0')).not.toContain('What did')

  await button('Columns').click()
  await field('Header row').selectOption('0')
  await shows(main.locator('.columns'), /^1\s+What did they ask/)
  await checkScreen(main.page(), 'wizard-header')
  await button('Use these columns').click()
  await shows(main, /5 examples[^]*What did they ask/)
  const { datasets } = await app.call('datasets.list', {})
  expect(datasets.filter(({ name }) => name === 'form.csv')).toMatchObject([{ header_row: 0 }])
})

test("a bad row has its editor's number and its text, on screen and when saved, and the rest is explored", async () => {
  const { page, add, button, link, main, download } = await openAt()
  const good = lines(6, (index) => `Question ${index}?,Answer ${index}${index % 2 ? ',' : ''}`)
  await add({
    'rough.csv': `prompt,answer,note\n${good}\n\nOne, two, three,four,five\n"Never closed,no\nLast?,Yes\n`,
    'rough.jsonl': '{"prompt":"Here?","answer":"Yes"}\n{"prompt": "cut sho\n{"prompt":"There?","answer":"No"}\n',
  })
  await shows(main, /Row 10\s[^]*One, two, three,four,five[^]*Row 11\s[^]*Never closed[^]*Row 2\s[^]*cut sho/)
  await shows(page.getByLabel('Rows from each file'), /rough.csv\s+7 of 9 rows usable[^]*rough.jsonl\s+2 of 3/)
  await checkScreen(page, 'wizard-rough')
  await link('Explore').click()
  await shows(main, /Usable rows\s+9[^]*7 of 9 rows usable[^]*Last\?/)
  await button('Save them as CSV').click()
  expect(await download('Download')).toMatch(/One, two, three,four,five[^]*Never closed,no[^]*cut sho/)
})

test('twenty rows are offered more passes, a held-out file is asked about, and a double click starts one run', async () => {
  const { page, add, button, field, figure, main, status } = await openAt()
  await add({ 'twenty.csv': `prompt,answer,Note\n${lines(20, (index) => `${index} and 1?,It is ${index + 1}.,x`)}` })
  await button('Continue').click()
  await page.getByRole('radio').click()
  await button('Continue').click()
  await shows(main, '6 steps are seldom enough')
  await checkScreen(page, 'wizard-short-run')
  await button('Use 14 passes').click()
  await shows(figure('Steps'), /^42$/)
  expect(await main.innerText()).not.toContain('seldom enough')
  await field('Passes').fill('1')
  await page.getByText('Scoring and checkpoints').click()
  await field('Metrics').selectOption('None')
  await field('Held-out data').fill(saved('held.csv', 'prompt,answer,image\nWhat is it?,A cat.,cat.png\n'))
  await page
    .getByRole('group', { name: /"image" seems to hold pictures/ })
    .getByRole('button')
    .click()
  await shows(figure('Steps'), /^3$/)
  await button('Start training').dblclick()
  await shows(status, 'Finished')
  expect((await app.call('runs.list', {})).runs.filter(({ name }) => name === 'twenty')).toHaveLength(1)
})

test('under "Continue with preferences", a better answer makes pairs, and a rating is asked about', async () => {
  const data = saved('first.csv', `prompt,answer\n${lines(4, (index) => `${index}?,${index}`)}`)
  const recipe = { model: model.id, data, max_steps: 1, eval_fraction: 0, sample_replies: 0 }
  const { run } = await app.call('runs.start', { recipe })
  const { page, add, button, figure, main } = await openAt(`#/runs/${run}`)
  await button('Continue with preferences').click()
  await add({ 'better.csv': `Question,Answer,Better answer\n${lines(4, (index) => `Is ${index} in?,Dunno,It is.`)}` })
  await shows(main, /4 pairs[^]*Better\s+It is\.\s+Worse\s+Dunno/)

  await button('Change file').click()
  const row = (index: number) => `Is ${index} in?,${index % 2 ? 'It is.,5' : 'Dunno,1'}`
  await add({ 'rated.csv': `Question,Answer,Rating\n${lines(12, row)}` })
  await shows(main, 'Is "Rating" a verdict')
  expect([await button('Continue').isDisabled(), await button(/Settings$/).isDisabled()]).toEqual([true, true])
  await checkScreen(page, 'wizard-question')
  await button(/^Yes.*5/).click()
  await shows(main, /Bad\s+Dunno[^]*Good\s+It is\./)
  await page.reload()
  await button('Continue').click()
  await shows(figure('Method'), 'KTO')
  await shows(figure('Steps'), /^\d+$/)
})

test('a wide score is split at a number, and cleaning is still ticked after another file', async () => {
  const { page, add, button, link, field, main } = await openAt()
  const scores = `Question,Answer,Score\n${lines(100, (index) => `Is ${index} in?,Reply ${index},${100 - index}`)}`
  await add({ 'scores.csv': scores })
  await button('Yes, and 51 or more marks a good one').click()
  await shows(main, /Good\s+Reply 1\s/)
  await button('Columns').click()
  expect(await field('Lowest good rating').inputValue()).toBe('51')
  await field('Lowest good rating').fill('100')
  await checkScreen(page, 'wizard-threshold')
  await button('Use these columns').click()
  await shows(main, /Good\s+Reply 0\s[^]*Bad\s+Reply 1\s/)

  await page.getByText('Cleaning', { exact: true }).click()
  await field('Hide email addresses').check()
  await button('Change file').click()
  await add({ 'other.csv': 'prompt,answer\nWho?,a@example.com\n' })
  await shows(main, 'a@example.com')
  await link('Datasets').click()
  await button('Train on scores.csv').click()
  await shows(main, 'Reply 0')
  const { clean } = JSON.parse((await page.evaluate(() => localStorage.getItem('whetstone.draft')))!)
  expect(clean).toEqual(['emails'])
})

test('every dataset is listed, and can be downloaded and trained on', async () => {
  const pairs = lines(2, (index) => JSON.stringify({ prompt: `${index}?`, chosen: 'Yes', rejected: 'No' }))
  await app.call('datasets.add', { path: saved('oldest.jsonl', pairs) })
  for (const name of 'abcd') await app.call('datasets.add', { path: saved(`${name}.csv`, `q,a\nWhich?,${name}\n`) })
  const { page, button, link, main, download } = await openAt()
  await link('Datasets').click()
  expect(await download('Download oldest.jsonl')).toBe(pairs)
  await checkScreen(page, 'datasets')
  await button('Train on oldest.jsonl').click()
  await shows(main, /Check your examples[^]*2 pairs/)
})

test('a pasted address gives its split, and the files that are left out are named', async () => {
  const csv = (count: number) => Buffer.from(`q,a\n${lines(count, (index) => `${index}?,Yes`)}`)
  const files = { 'data/train-00000-of-00001.csv': csv(3), 'data/test-00000-of-00001.csv': csv(2), 'spam.csv': csv(9) }
  await using hub = await StandInHub.start({ 'datasets/desk/chats': files })
  vi.stubEnv('HF_ENDPOINT', hub.url)
  onTestFinished(() => void vi.unstubAllEnvs())
  const { button, field, main } = await openAt()
  await field('Dataset on Hugging Face').fill('https://huggingface.co/datasets/desk/chats/viewer/default/test')
  await button('Fetch').click()
  await shows(main, /desk\/chats:default\/test\s+2 examples[^]*left out: data\/train-00000-of-00001.csv, spam.csv/)
})
