package fileset.spark;

import java.util.ArrayList;
import java.util.List;
import scala.collection.immutable.Seq;
import scala.jdk.javaapi.CollectionConverters;

/** Between Java's lists and Scala's sequences. */
final class Seqs {
    private Seqs() {}

    static <T> Seq<T> seq(List<? extends T> items) {
        return CollectionConverters.asScala(new ArrayList<T>(items)).toList();
    }

    static <T> List<T> list(Seq<? extends T> items) {
        return new ArrayList<>(CollectionConverters.asJava(items));
    }

    static <T> Seq<T> concat(Seq<? extends T> first, Seq<? extends T> second) {
        List<T> all = list(first);
        all.addAll(list(second));
        return seq(all);
    }
}
