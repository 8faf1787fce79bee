import type { CatalogueEntry, Model } from '@contract/model'
import { Fold } from '../../components/Fold'
import { Section } from '../../components/Page'
import { Offers } from './Offers'

interface CatalogueProps {
  entries: CatalogueEntry[]
  onAdded?: ((model: Model) => void) | undefined
}

/** The models to download, grouped by the computer that they need. A group that is too large for this one is folded. */
export function Catalogue({ entries, onAdded }: CatalogueProps) {
  const sizes = [...new Set(entries.map(({ computer_gb }) => computer_gb))].sort((one, other) => one - other)
  return (
    <Section title="Or download one">
      <p className="muted small">
        A model that is not marked as tested has been checked only as a tiny model of the same design.
      </p>
      {sizes.map((size, index) => {
        const group = entries.filter(({ computer_gb }) => computer_gb === size)
        const fits = group.some((entry) => entry.fits)
        return (
          <Fold
            key={size}
            title={`For ${size} GB of memory or more`}
            note={fits ? undefined : 'More than this computer has'}
            open={fits || index === 0}
          >
            <Offers
              offers={group.map((entry) => ({ ...entry, place: '', bytes: entry.download_bytes, problem: null }))}
              onAdded={onAdded}
            />
          </Fold>
        )
      })}
    </Section>
  )
}
