import { writeFileSync } from 'node:fs'
import { join } from 'node:path'
import { tinyVision, writePicture } from './vision'

const COLOURS = ['red', 'blue']

/** Writes twelve pictures in a folder for each colour, and the same pictures as pairs and as labelled replies. */
export async function pictureRecipes(folder: string) {
  const rows = []
  for (let index = 0; index < 12; index++) {
    const [colour, other] = index % 2 ? COLOURS : COLOURS.toReversed()
    const image = join('colours', colour!, `${index}.png`)
    await writePicture(join(folder, image), { colour, width: 40 + index })
    rows.push({ image, prompt: 'Colour?', colour, other })
  }
  function write(name: string, lines: object[]): string {
    writeFileSync(join(folder, name), lines.map((line) => JSON.stringify(line)).join('\n'))
    return join(folder, name)
  }
  const pairs = rows.map(({ colour, other, ...row }) => ({ ...row, chosen: colour, rejected: other }))
  const labelled = pairs.flatMap(({ chosen, rejected, ...row }) => [
    { ...row, completion: chosen, label: true },
    { ...row, completion: rejected, label: false },
  ])
  const { model } = await tinyVision()
  const common = { model, device: 'cpu', batch_size: 4, epochs: 10, learning_rate: 0.005, eval_fraction: 0.34 }
  return {
    sft: { ...common, method: 'sft', data: join(folder, 'colours'), metrics: [] },
    dpo: { ...common, method: 'dpo', data: write('colour-pairs.jsonl', pairs) },
    kto: { ...common, method: 'kto', data: write('colour-labels.jsonl', labelled) },
  }
}
