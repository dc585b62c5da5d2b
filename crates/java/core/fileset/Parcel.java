package fileset;

import static java.nio.charset.StandardCharsets.UTF_8;

import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.function.BiConsumer;
import java.util.function.Function;

/** The arguments of a call, or its results, as numbers and arrays. {@code parcel.rs} is the other end. */
final class Parcel {
    private final Column numbers = new Column(Type.INT64);
    /** The type and length of each array. */
    private final Column shapes = new Column(Type.INT64);

    private final List<Object> arrays = new ArrayList<>();

    Parcel putNumber(long number) {
        numbers.addLong(number);
        return this;
    }

    Parcel putFlag(boolean flag) {
        return putNumber(flag ? 1 : 0);
    }

    private Parcel put(Object array, char type, int length) {
        shapes.addLong(array == null ? 0 : (long) type << 32 | length);
        arrays.add(array);
        return this;
    }

    Parcel put(byte[] array, int length) {
        return put(array, 'B', length);
    }

    Parcel put(boolean[] array, int length) {
        return put(array, 'Z', length);
    }

    Parcel put(int[] array, int length) {
        return put(array, 'I', length);
    }

    Parcel put(long[] array, int length) {
        return put(array, 'J', length);
    }

    /** For a value. Java's own encoder would turn half a surrogate pair into "?", which is another key. */
    static byte[] utf8(String text) {
        for (int at = 0; at < text.length(); at++) {
            if (Character.isSurrogate(text.charAt(at)) && Character.isBmpCodePoint(text.codePointAt(at++))) {
                throw new Lookup.Failure(Lookup.Failure.BAD_VALUE, "a text has half of a surrogate pair, at char " + (at - 1));
            }
        }
        return text.getBytes(UTF_8);
    }

    Parcel putText(String text) {
        byte[] bytes = text == null ? null : text.getBytes(UTF_8);
        return put(bytes, bytes == null ? 0 : bytes.length);
    }

    <T> Parcel putList(List<T> list, BiConsumer<Parcel, T> put) {
        putNumber(list.size());
        list.forEach(each -> put.accept(this, each));
        return this;
    }

    Object[] pack() {
        List<Object> all = new ArrayList<>(Arrays.asList(numbers.toLongs(), shapes.toLongs()));
        all.addAll(arrays);
        return all.toArray();
    }

    /** Takes values in the order in which the library put them. */
    static final class Reader {
        private final Object[] arrays;
        private final long[] numbers;
        private int nextArray = 1;
        private int nextNumber;

        Reader(Object[] arrays) {
            this.arrays = arrays;
            numbers = (long[]) arrays[0];
        }

        long number() {
            return numbers[nextNumber++];
        }

        int count() {
            return Math.toIntExact(number());
        }

        boolean flag() {
            return number() != 0;
        }

        <T> T array(Class<T> type) {
            return type.cast(arrays[nextArray++]);
        }

        String text() {
            return new String(array(byte[].class), UTF_8);
        }

        <T> List<T> list(Function<Reader, T> take) {
            List<T> list = new ArrayList<>();
            for (int left = count(); left > 0; left--) {
                list.add(take.apply(this));
            }
            return list;
        }
    }
}
