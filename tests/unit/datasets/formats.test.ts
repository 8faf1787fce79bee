import { expect, test } from 'vitest'
import { fileFormats } from '../../../src-main/datasets/files/formats'
import { chooseAmong, isDataFile, listDataFiles } from '../../../src-main/datasets/files/listing'
import { readerOf } from './reading'
import { scratchFiles } from './scratch'

const file = scratchFiles()
const read = readerOf(file)

test('a folder is searched for the extensions of every format, in any case, and gzipped', () => {
  const names = fileFormats.flatMap(({ extensions }) => extensions).flatMap((end) => [`a.${end}`, `a.${end}.gz`])
  expect([...names, 'A.CSV'].filter((name) => !isDataFile(name))).toEqual([])
  expect(['a.gz', 'a.csv.bak', 'acsv', 'a.gguf'].filter(isDataFile)).toEqual([])
  expect(chooseAmong(['a.ndjson.gz', 'notes.markdown.gz', 'more.TEXT']).chosen).toEqual(['a.ndjson.gz'])
})

test('a file or a folder with no data is refused with the list of formats', async () => {
  await expect(read('binary/a.bin', Buffer.of(1, 0, 0, 7, 9))).rejects.toMatchObject({
    hint: expect.stringMatching(/^Choose a CSV, XLSX, JSON, JSON Lines, Parquet.* file\.$/),
  })
  await expect(listDataFiles(file('binary'))).rejects.toMatchObject({
    hint: expect.stringMatching(/^Name a file, or a folder of CSV, XLSX, JSON, Parquet.* files\.$/),
  })
})
