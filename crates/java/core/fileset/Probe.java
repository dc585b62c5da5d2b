package fileset;

import java.util.ArrayList;
import java.util.Collections;
import java.util.List;

/** A {@link Stage} that is bound to an input's columns. Threads may share it, until the stage is closed. */
public final class Probe {
    private final Stage stage;
    private final int binding;
    private final List<Field> input;
    private final List<Field> added;

    Probe(Stage stage, int binding, List<Field> input, List<Field> added) {
        this.stage = stage;
        this.binding = binding;
        this.input = input;
        this.added = added;
    }

    /** The columns that it adds. A name that the input has gets the suffix {@code _right}. */
    public List<Field> added() {
        return added;
    }

    /** The same, with the added columns in these types. A value that would change is a failure. */
    public Probe as(List<Type> types) {
        if (types.size() != added.size()) {
            throw new IllegalArgumentException(types.size() + " types for the columns " + added);
        }
        List<Field> wanted = new ArrayList<>();
        for (Field field : added) {
            wanted.add(new Field(field.name(), types.get(wanted.size())));
        }
        return new Probe(stage, binding, input, Collections.unmodifiableList(wanted));
    }

    /** Looks a batch up, on this thread. Its misses go to any fallback together. */
    public Found run(Batch keys) {
        Parcel request = keys.put(Native.request("probe", stage.handle).putNumber(binding), input);
        return new Found(added, Native.call(request.putList(added, (out, it) -> Type.put(out, it.type()))));
    }
}
