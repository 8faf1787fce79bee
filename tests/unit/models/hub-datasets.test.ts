import { describe, expect, test } from 'vitest'
import { chooseDatasetFiles } from '../../../src-main/hub/choose-dataset-files'
import { parseCard } from '../../../src-main/hub/dataset-card'

async function choose(paths: string[], part?: string, yaml = '') {
  const card = await parseCard(`---\n${yaml}\n---\n# A dataset\n`)
  const { chosen, notes } = chooseDatasetFiles(['README.md', ...paths], { name: 'a/b', revision: 'main', part }, card)
  return { files: [...chosen], notes: notes.join(' ') }
}

/** The layout of OpenAssistant/oasst1. */
const [train, validation, spam] = [
  'data/train-00000-of-00001-b42a775f407cee45.parquet',
  'data/validation-00000-of-00001-134b8fd0c89408b6.parquet',
  '2023-04-12_oasst_spam.messages.jsonl.gz',
]
const oasst = [train, validation, spam, '2023-04-12_oasst_all.messages.jsonl.gz', 'LICENSE']
const twoFolders = ['en/train.csv', 'en/test.csv', 'de/train.csv']

describe('without subsets in the card', () => {
  test.each([
    [oasst, undefined, [train]],
    [oasst, 'default', [train]],
    [oasst, 'default/validation', [validation]],
    [oasst, 'validation', [validation]],
    [oasst, 'data/', [train]],
    [oasst, spam, [spam]],
    [oasst, 'spam', [spam]],
    [oasst, 'data/v*.parquet', [validation]],
    [['train/a.csv', 'test/a.csv', 'train_extra.csv'], undefined, ['train/a.csv']],
    [['my_train0.csv', 'pretrain.csv', 'raw.csv', 'dev.csv'], undefined, ['my_train0.csv']],
    [['my_train0.csv', 'dev.csv'], 'validation', ['dev.csv']],
    [['my_train0.csv', 'dev.csv'], 'dev', ['dev.csv']],
    [['train.csv', 'train.jsonl', 'train.parquet'], undefined, ['train.parquet']],
    [['a.jsonl', 'b.jsonl', 'config.json', 'stats.csv', 'notes.txt'], undefined, ['a.jsonl', 'b.jsonl']],
    [['rows.csv', 'test.csv'], undefined, ['rows.csv']],
    [
      ['train.jsonl', 'train.json', 'train_more.json', 'train_2.jsonl'],
      undefined,
      ['train_2.jsonl', 'train_more.json', 'train.jsonl'],
    ],
    [['data/test-00000-of-00001.parquet', 'train.jsonl'], undefined, ['train.jsonl']],
    [['part-00000-of-00001.parquet', 'stats.csv'], undefined, ['part-00000-of-00001.parquet']],
    [['en-train-00000-of-00001.csv'], 'default/train', ['en-train-00000-of-00001.csv']],
    [['test.csv'], undefined, ['test.csv']],
    [twoFolders, 'en/test', ['en/test.csv']],
    [twoFolders, 'default', ['de/train.csv', 'en/train.csv']],
    [['default/train/0.parquet', 'more/train/0.parquet'], undefined, ['default/train/0.parquet']],
    [['default/train/0.parquet', 'default/test/0.parquet'], 'default/test/', ['default/test/0.parquet']],
  ])('%j as %s gives %j', async (paths, part, files) => expect((await choose(paths, part)).files).toEqual(files))

  test('names the other splits, and every file that is left out', async () => {
    const { notes } = await choose(oasst)
    expect(notes).toContain('the split train is read, and not validation.')
    for (const path of oasst.slice(1, 4)) expect(notes).toContain(path)
  })

  test.each([
    [twoFolders, undefined, 'hf:a/b:de.'],
    [twoFolders, 'train', 'hf:a/b:de/train.'],
    [oasst, 'default/test', 'train, validation.'],
    [['x/train_a-00000-of-00001.csv', 'x/train_b-00000-of-00001.csv'], 'x', 'hf:a/b:x/train_a.'],
    [['load.py'], undefined, 'built by a script'],
  ])('%j as %s is refused with "%s"', async (paths, part, hint) => {
    await expect(choose(paths, part)).rejects.toMatchObject({ hint: expect.stringContaining(hint) })
  })
})

describe('with subsets in the card', () => {
  const paths = ['one.csv', 'two (b).csv', 'held.csv', 'v1/train.csv', 'v1/test.csv', 'data/train-00000-of-00001.csv']
  const subsets = `configs:
- config_name: Main
  data_files:
  - split: train
    path: [./one.csv, "two (*"]
  - split: test
    path: held.csv
- config_name: 1.0
  data_dir: v1
- config_name: packed
  data_files: "*.arrow"
- config_name: semicolons
  data_files: one.csv
  sep: ";"`
  const withDefault = subsets.replace('Main', 'Main\n  default: true')

  test.each([
    ['main', subsets, ['one.csv', 'two (b).csv']],
    ['Main/test', subsets, ['held.csv']],
    ['1.0', subsets, ['v1/train.csv']],
    ['1.0/test', subsets, ['v1/test.csv']],
    ['held.csv', subsets, ['held.csv']],
    [undefined, withDefault, ['one.csv', 'two (b).csv']],
    ['test', withDefault, ['held.csv']],
    ['default/test', subsets.replace('Main', 'default'), ['held.csv']],
    [undefined, 'configs:\n- config_name: only\n  data_files: held.csv', ['held.csv']],
  ])('%s gives the files that it lists', async (part, yaml, files) => {
    expect((await choose(paths, part, yaml)).files).toEqual(files)
  })

  test.each([
    [undefined, 'hf:a/b:Main.'],
    ['train', 'hf:a/b:Main/train.'],
    ['default', 'Main, 1.0, packed, semicolons.'],
    ['other', 'Main, 1.0, packed, semicolons.'],
    ['main/dev', 'test, train.'],
    ['packed', 'no file that can be read'],
  ])('%s is refused with "%s"', async (part, hint) => {
    await expect(choose(paths, part, subsets)).rejects.toMatchObject({ hint: expect.stringContaining(hint) })
  })

  test('says what it did not take from the card', async () => {
    expect((await choose(paths, 'semicolons', subsets)).notes).toContain('are not applied: sep.')
    expect((await choose(paths, undefined, 'configs: [')).notes).toContain('card could not be read')
  })
})
