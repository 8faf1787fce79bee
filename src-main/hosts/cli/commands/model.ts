import { type Command, Option } from 'commander'
import { type Model, Quant } from '../../../contract/model'
import type { Session } from '../session'
import { size, table } from '../text'

function describeModels(models: Model[]): string {
  if (models.length === 0) return 'There are no models yet. Add one with `whetstone model add SOURCE`.'
  return table([
    ['ID', 'NAME', 'ARCHITECTURE', 'QUANT', 'SIZE', 'PATH'],
    ...models.map((model) => [model.id, model.name, model.architecture, model.quant, size(model.bytes), model.path]),
  ])
}

export function addModel(program: Command, session: Session): void {
  const { output } = session
  const models = program.command('model').description('add, list and remove models')

  models
    .command('add')
    .description('add a model, downloading and converting it as needed')
    .argument('<source>', 'a GGUF file, a Hugging Face folder or a hub repository')
    .addOption(new Option('--quant <type>', 'what to convert it to').choices(Quant.options))
    .action(async (source: string, { quant }: { quant?: Quant }) => {
      const model = await session.call('models.add', { source, quant })
      output.result(model, () => describeModels([model]))
    })

  models
    .command('list')
    .description('list the models that have been added')
    .action(async () => {
      const result = await session.call('models.list', {})
      output.result(result, () => describeModels(result.models))
    })

  models
    .command('remove <model>')
    .description('remove a model; a GGUF file of your own stays where it is')
    .action(async (model: string) => {
      await session.call('models.remove', { model })
      output.result({ removed: model }, () => `Removed ${model}.`)
    })
}
