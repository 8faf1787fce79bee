import { type Command, Option } from 'commander'
import { type Model, type Offer, Quant } from '../../../contract/model'
import type { Session } from '../session'
import { size, table } from '../text'

function describeModels(models: Model[]): string {
  if (models.length === 0) return 'There are no models yet. Add one with `whetstone model add SOURCE`.'
  const listing = table([
    ['ID', 'NAME', 'ARCHITECTURE', 'QUANT', 'SIZE', 'PICTURES', 'PATH'],
    ...models.map(({ id, name, architecture, quant, bytes, mmproj, path }) => [
      ...[id, name, architecture, quant],
      ...[size(bytes + (mmproj?.bytes ?? 0)), mmproj ? 'yes' : 'no', path],
    ]),
  ])
  const notes = models.flatMap(({ id, mmproj_note }) => (mmproj_note ? `${id} reads only text. ${mmproj_note}` : []))
  return [listing, ...notes].join('\n\n')
}

function describeOffers(offers: Offer[]): string {
  if (offers.length === 0) return 'None was found.'
  const verdict = ({ problem, nearest, memory_bytes, fits }: Offer) =>
    problem
      ? `No. ${problem} The nearest that can is ${nearest?.source}.`
      : memory_bytes
        ? `In about ${size(memory_bytes)}${fits ? '' : ', which is more than this computer has'}`
        : 'Yes'
  const place = ({ place, real_weights }: Offer) => (real_weights ? `${place} *` : place)
  const listing = table([
    ['NAME', 'FROM', 'LICENCE', 'PICTURES', 'CAN BE TRAINED', 'SOURCE'],
    ...offers.map((offer) => [
      offer.name,
      place(offer),
      offer.licence ?? '',
      offer.vision ? 'yes' : '',
      verdict(offer),
      offer.source,
    ]),
  ])
  const note = '* Has been run with its real weights. The rest of the catalogue has been tested only as tiny models.'
  return offers.some(({ real_weights }) => real_weights) ? `${listing}\n\n${note}` : listing
}

export function addModel(program: Command, session: Session): void {
  const { output } = session
  const models = program.command('model').description('find, add, list and remove models')

  models
    .command('add')
    .description('add a model, downloading and converting it as needed')
    .argument('<source>', 'a GGUF file, a Hugging Face folder or a hub repository')
    .addOption(new Option('--quant <type>', 'what to convert it to').choices(Quant.options))
    .option('--mmproj <file>', 'the file with which it reads pictures, if that is not found beside it')
    .action(async (source: string, { quant, mmproj }: { quant?: Quant; mmproj?: string }) => {
      const model = await session.client.models.add({ source, quant, mmproj }, session.options)
      output.result(model, () => describeModels([model]))
    })

  models
    .command('list')
    .description('list the models that have been added')
    .action(async () => {
      const result = await session.client.models.list()
      output.result(result, () => describeModels(result.models))
    })

  models
    .command('find [words...]')
    .description('search the hub; with no words, list the catalogue and the models that other programs have downloaded')
    .action(async (words: string[]) => {
      async function listWithoutSearch(): Promise<{ offers: Offer[] }> {
        const [{ offers }, { entries }] = [
          await session.call('models.elsewhere', {}),
          await session.call('models.catalogue', {}),
        ]
        return { offers: [...offers, ...entries.map((entry) => ({ ...entry, place: 'Catalogue', problem: null }))] }
      }
      const result = await (words.length > 0
        ? session.call('models.search', { query: words.join(' ') })
        : listWithoutSearch())
      output.result(result, () => describeOffers(result.offers))
    })

  models
    .command('remove <model>')
    .description('remove a model; a GGUF file of your own stays where it is')
    .action(async (model: string) => {
      await session.call('models.remove', { model })
      output.result({ removed: model }, () => `Removed ${model}.`)
    })
}
