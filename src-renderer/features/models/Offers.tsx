import type { Model, Offer } from '@contract/model'
import { CircleCheck, Download, Plus } from 'lucide-react'
import { useStore } from '../../api/store'
import { Button } from '../../components/Button'
import { formatBytes, formatParameters } from '../../components/format'
import { adding, addModel } from './adding'
import { ReadsPictures } from './ReadsPictures'

interface OffersProps {
  offers: (Offer & { description?: string })[]
  /** Whether the models are already on this computer, and so need no download. */
  isLocal?: boolean
  onAdded?: ((model: Model) => void) | undefined
}

/** Adds the model that was suggested in place of one that cannot be trained. */
export function GetInstead({
  model,
  onAdded,
}: { model: NonNullable<Offer['nearest']> } & Pick<OffersProps, 'onAdded'>) {
  const busy = useStore(adding).status === 'working'
  return (
    <Button icon={Download} disabled={busy} onClick={() => addModel(model.source, onAdded)}>
      Get {model.name} instead
    </Button>
  )
}

/** Lists models that can be added. An untrainable one shows the reason and the nearest trainable alternative. */
export function Offers({ offers, isLocal, onAdded }: OffersProps) {
  const busy = useStore(adding).status === 'working'
  return (
    <ul className="list">
      {offers.map(({ source, name, place, description, licence, parameters, bytes, ...verdict }) => {
        const { problem, nearest, memory_bytes, fits, real_weights, vision } = verdict
        const facts = [place, parameters && formatParameters(parameters), bytes && formatBytes(bytes), licence]
        const verb = isLocal ? 'Use' : 'Download'
        return (
          <li key={source} className="item offer">
            <span className="grow lines">
              <span className="row wrap">
                <span className="strong">{name}</span>
                {vision && <ReadsPictures />}
                {real_weights && (
                  <span className="tested muted small">
                    <CircleCheck /> Tested with real weights
                  </span>
                )}
              </span>
              {description && <span className="muted small">{description}</span>}
              <span className="muted small">{facts.filter(Boolean).join(' · ')}</span>
              {problem && <span className="caution small">Cannot be trained. {problem}</span>}
            </span>
            {!problem && memory_bytes && (
              <span className={`lines small fixed fit ${fits ? 'muted' : 'caution'}`}>
                <span>{fits ? 'Fits this computer' : 'Too large for this computer'}</span>
                <span>about {formatBytes(Number(memory_bytes.toPrecision(2)))} to train</span>
              </span>
            )}
            {nearest ? (
              <GetInstead model={nearest} onAdded={onAdded} />
            ) : (
              <Button
                icon={isLocal ? Plus : Download}
                disabled={busy}
                aria-label={`${verb} ${name}`}
                onClick={() => addModel(source, onAdded)}
              >
                {verb}
              </Button>
            )}
          </li>
        )
      })}
    </ul>
  )
}
