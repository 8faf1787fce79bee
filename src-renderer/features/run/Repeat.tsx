/** "Repeat with changes": the wizard's settings form, prefilled from an existing run. */
import type { Model } from '@contract/model'
import type { Run } from '@contract/run'
import { useQuery } from '@tanstack/react-query'
import { Repeat2 } from 'lucide-react'
import { useState } from 'react'
import { call } from '../../api/connection'
import { fileName } from '../../api/files'
import { modelsQuery, runQuery, runsQuery } from '../../api/queries'
import { links, navigate } from '../../api/route'
import { Button, IconButton } from '../../components/Button'
import { Notice } from '../../components/Notice'
import { Loaded, PageHeader } from '../../components/Page'
import { splitForForm } from '../wizard/settings'
import { SettingsForm } from '../wizard/SettingsForm'
import { hasEffect } from './applies'
import { ChooseFile, ChooseStart } from './ChooseAgain'
import { lostStart, type Start, withPath } from './gaps'

export function RepeatButton({ run }: { run: Run }) {
  return <IconButton label="Repeat with changes" icon={Repeat2} onClick={() => navigate(links.repeat(run.run))} />
}

async function readRecipe(run: string) {
  const [{ recipe }, { files }] = await Promise.all([call('recipes.show', { run }), call('runs.missingFiles', { run })])
  return { written: recipe, lostFiles: files }
}

type RepeatProps = { run: Run; runs: Run[]; models: Model[] } & Awaited<ReturnType<typeof readRecipe>>

function Repeat({ run, runs, models, written, lostFiles }: RepeatProps) {
  const [start, setStart] = useState<Start>()
  /** The new path of each file that was lost, by its old one. */
  const [found, setFound] = useState<Record<string, string>>({})
  const startToChoose = start ? undefined : lostStart(run, runs, models)
  const filesToChoose = lostFiles.filter(({ path }) => !found[path])
  const name = <span className="named">{run.name}</span>
  if (startToChoose || filesToChoose.length > 0) {
    return (
      <>
        <PageHeader title="Choose again" lead={<>Something that {name} used is gone. Its other settings are kept.</>} />
        {startToChoose && <ChooseStart {...startToChoose} onChoose={setStart} />}
        {filesToChoose.map((lost) => (
          <ChooseFile
            key={lost.key + lost.path}
            lost={lost}
            onChoose={(path) => setFound({ ...found, [lost.path]: path })}
          />
        ))}
      </>
    )
  }

  const recipe = Object.entries({
    ...lostFiles.reduce((fields, { key, path }) => withPath(fields, key, path, found[path]!), written),
    ...start?.fields,
  }).filter(([key, value]) => value !== undefined && hasEffect(key as keyof Run['recipe'], run.recipe))
  const chosen = [...(start ? [start.label] : []), ...Object.values(found).map(fileName)]
  const forget = () => {
    setStart(undefined)
    setFound({})
  }
  return (
    <>
      {chosen.length > 0 && (
        <Notice tone="info" title={`In place of what is gone: ${chosen.map((each) => `“${each}”`).join(', ')}.`}>
          <Button onClick={forget}>Choose again</Button>
        </Notice>
      )}
      <SettingsForm
        method={run.recipe.method}
        name={run.name}
        repeats={run.run}
        {...splitForForm(Object.fromEntries(recipe))}
        lead={
          <>
            These are the settings of {name}. Change any, and a new run starts
            {chosen.length === 0 && ' as that one did'}.
          </>
        }
      />
    </>
  )
}

export function RepeatPage({ id }: { id: string }) {
  const run = useQuery(runQuery(id))
  const runs = useQuery(runsQuery)
  const models = useQuery(modelsQuery)
  // Nothing is cached, as a file may have moved since the page was last open.
  const recipe = useQuery({ queryKey: ['recipe', id], queryFn: () => readRecipe(id), gcTime: 0 })
  return (
    <div className="page wizard">
      <Loaded query={run}>
        {(run) => (
          <Loaded query={runs}>
            {(runs) => (
              <Loaded query={models}>
                {(models) => (
                  <Loaded query={recipe}>{(read) => <Repeat {...{ run, runs, models }} {...read} />}</Loaded>
                )}
              </Loaded>
            )}
          </Loaded>
        )}
      </Loaded>
    </div>
  )
}
